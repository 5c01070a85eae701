package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestReadLease(t *testing.T) {
	const defaultDuration = 15 * time.Second
	for name, c := range map[string]struct {
		spec string
		want LeaseObservation
	}{
		"held": {
			`holderIdentity: kro-0, leaseDurationSeconds: 30, renewTime: "2026-01-02T03:04:05.000006Z"`,
			LeaseObservation{holder: "kro-0", duration: 30 * time.Second, renewed: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)},
		},
		"released":          {`holderIdentity: "", leaseDurationSeconds: 1`, LeaseObservation{duration: time.Second}},
		"empty":             {"", LeaseObservation{duration: defaultDuration}},
		"a malformed time":  {"holderIdentity: kro-0, renewTime: yesterday", LeaseObservation{holder: "kro-0", duration: defaultDuration}},
		"a duration of 0 s": {"leaseDurationSeconds: 0", LeaseObservation{duration: defaultDuration}},
	} {
		got := readLease(rgdtest.Parse(t, "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kro-system}, spec: {"+c.spec+"}}"))
		if c.want.namespace = "kro-system"; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestKroIsAliveForOneLeaseDurationAfterAnObservedRenewal(t *testing.T) {
	const duration = 15 * time.Second
	for name, c := range map[string]struct {
		// skew is how far kro's clock is ahead of ours.
		skew, elapsed time.Duration
		extend        bool
		wantRemaining time.Duration
	}{
		"just renewed":          {wantRemaining: duration},
		"about to expire":       {elapsed: duration - time.Millisecond, wantRemaining: time.Millisecond},
		"expired":               {elapsed: duration},
		"kro's clock is behind": {skew: -time.Hour, elapsed: 5 * time.Second, wantRemaining: 10 * time.Second},
		"kro's clock is ahead":  {skew: time.Hour, elapsed: duration},
		"extended after expiry": {elapsed: time.Minute, extend: true, wantRemaining: duration},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p Peer
			if p.Alive() != nil {
				t.Fatal("kro is alive before any renewal was observed")
			}
			p.observe(LeaseObservation{holder: "kro-0", renewed: time.Now().Add(c.skew), duration: duration})
			time.Sleep(c.elapsed)
			if c.extend {
				p.Extend()
			}
			if alive := p.Alive() != nil; alive != (c.wantRemaining > 0) || p.Remaining() != c.wantRemaining {
				t.Errorf("%s: alive is %t with %v remaining, want %v remaining", name, alive, p.Remaining(), c.wantRemaining)
			}
		})
	}
}
