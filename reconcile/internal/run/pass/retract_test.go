package pass

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
)

func TestACreateIsOpenUnlessItCertainlyFailed(t *testing.T) {
	child, configMaps := settingsChild(assesstest.NewScene(t, assesstest.ShopGraph)), schema.GroupResource{Resource: "configmaps"}
	forbidden, timeout := apierrors.NewForbidden(configMaps, "settings", errors.New("no")), context.DeadlineExceeded
	for name, c := range map[string]struct {
		replies                  []error
		wantOpen, wantUnanswered bool
	}{
		"created":                   {[]error{nil}, true, false},
		"timed out":                 {[]error{timeout}, true, true},
		"a server error":            {[]error{apierrors.NewInternalError(errors.New("etcd"))}, true, true},
		"forbidden":                 {[]error{forbidden}, false, false},
		"it exists":                 {[]error{apierrors.NewConflict(configMaps, "settings", errors.New("exists"))}, false, false},
		"never sent":                {[]error{errStale}, false, false},
		"timed out, then created":   {[]error{timeout, nil}, true, true},
		"timed out, then forbidden": {[]error{timeout, forbidden}, true, true},
	} {
		var log createLog
		for _, err := range c.replies {
			log.note(child, err)
		}
		got := log.open[createKey{child.Key, "shop"}]
		if open, unanswered := got != nil, got != nil && got.unanswered; open != c.wantOpen || unanswered != c.wantUnanswered {
			t.Errorf("%s: open is %t and unanswered is %t, want %t and %t", name, open, unanswered, c.wantOpen, c.wantUnanswered)
		}
	}
}

func TestACreateClosesOnceItsInstanceIsKnownToHaveOutlivedIt(t *testing.T) {
	child := settingsChild(assesstest.NewScene(t, assesstest.ShopGraph))
	const never, before, after, tooOld = 0, -time.Second, time.Second, createTimeout + time.Second
	for name, c := range map[string]struct {
		reply    error
		instance types.UID
		// seen is when the instance was last known to exist, and age when close is called. Both count from the create.
		seen, age      time.Duration
		wantOpen       bool
		wantLegitimate types.UID
	}{
		"seen afterwards":              {instance: "shop", seen: after, age: after},
		"seen only before":             {instance: "shop", seen: before, wantOpen: true},
		"never seen":                   {instance: "shop", seen: never, wantOpen: true},
		"never seen, and too old":      {instance: "shop", seen: never, age: tooOld},
		"a successor is seen":          {instance: "successor", seen: after, age: tooOld, wantOpen: true},
		"unanswered, seen only before": {reply: context.DeadlineExceeded, instance: "shop", seen: before, wantOpen: true},
		"unanswered, seen afterwards":  {reply: context.DeadlineExceeded, instance: "shop", seen: after, age: createTimeout, wantOpen: true, wantLegitimate: "child"},
		"unanswered, and too old":      {reply: context.DeadlineExceeded, instance: "shop", seen: after, age: tooOld},
	} {
		synctest.Test(t, func(t *testing.T) {
			memory := NewMemory(nil, nil)
			memory.children.of(child.Key).uid = "child"
			memory.creates.note(child, c.reply)
			var alive *time.Time
			if c.seen != never {
				alive = new(time.Now().Add(c.seen))
			}
			time.Sleep(c.age)
			memory.creates.close(c.instance, alive, &memory.children)

			if memory.HasOpenCreates() != c.wantOpen {
				t.Errorf("%s: open is %t, want %t", name, !c.wantOpen, c.wantOpen)
			}
			for _, open := range memory.creates.open {
				if open.legitimate != c.wantLegitimate {
					t.Errorf("%s: the legitimate child is %q, want %q", name, open.legitimate, c.wantLegitimate)
				}
			}
		})
	}
}
