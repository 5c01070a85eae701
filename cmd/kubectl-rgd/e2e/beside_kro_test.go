//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// trials are played beside each kro. Those that no release plays differently get one stand-in.
var trials = []struct {
	name      string
	byRelease bool
	play      func(*trial)
}{
	{"a draft is tried and handed back", true, aDraftIsTriedAndHandedBack},
	{"a pass under way is waited for", true, aPassUnderWayIsWaitedFor},
	{"a deleted loan leaves nothing", true, aDeletedLoanLeavesNothing},
	{"where nothing differs no child is written", true, whereNothingDiffersNoChildIsWritten},
	{"a kill is made good", false, aKillIsMadeGood},
	{"a loan that is ended under us stops the writing", false, aLoanThatIsEndedStopsTheWriting},
	{"a loan ends with its graph or its terminal", false, aLoanEndsWithItsGraphOrItsTerminal},
	{"canaries are kept", false, canariesAreKept},
	{"another's suspension outlasts a loan", false, anothersSuspensionOutlastsALoan},
	{"delete only follows kro", true, deleteOnlyFollowsKro},
}

func TestBesideAStandInForKro(t *testing.T) {
	t.Parallel()
	c := harness.StandInHost(t)
	playRollouts(t, c, func(s *harness.Sandbox) { harness.NextKro.StandIn(s, "$NS-note", "Note", "ConfigMap") })
	t.Run("a pinned instance goes back to its revision", func(t *testing.T) {
		t.Parallel()
		aPinnedInstanceGoesBackToItsRevision(c.Sandbox(t))
	})
	for _, trial := range trials {
		for _, peer := range harness.Peers {
			if peer == harness.NextKro || trial.byRelease {
				t.Run(trial.name+"/"+peer.Version, func(t *testing.T) {
					t.Parallel()
					trial.play(newTrial(c.Sandbox(t), peer, func(s *harness.Sandbox) { peer.StandIn(s, "$NS-note", "Note", "ConfigMap") }))
				})
			}
		}
	}
}

func TestBesideKro(t *testing.T) {
	t.Parallel()
	for _, peer := range harness.Peers {
		t.Run(peer.Version, func(t *testing.T) {
			peer.Require(t)
			t.Parallel()
			c := peer.Host(t)
			playRollouts(t, c, func(*harness.Sandbox) {})
			for _, trial := range trials {
				t.Run(trial.name, func(t *testing.T) {
					t.Parallel()
					beside := newTrial(c.Sandbox(t), peer, func(*harness.Sandbox) {})
					beside.isReal = true
					trial.play(beside)
				})
			}
		})
	}
}

// A trial has the Notes a and b, which kro has converged, and a draft that changes their page and adds a Secret.
type trial struct {
	*harness.Sandbox
	peer    harness.Peer
	isReal  bool
	kro     *harness.Sandbox
	subject harness.Subject
	before  harness.Snapshot
}

func draft(text string) string { return harness.Graph("Note", harness.PageSaying(text), harness.Vault) }

func newTrial(s *harness.Sandbox, peer harness.Peer, serve func(*harness.Sandbox)) *trial {
	t := &trial{Sandbox: s, peer: peer, kro: s.As(harness.KroUser, "system:masters")}
	t.subject = t.subject.With(harness.ParseObjects(s.T, s.Expand(draft(""))))
	s.Write("draft.yaml", draft("draft"))
	s.Apply(harness.Graph("Note", harness.Page))
	serve(s)
	s.Apply(harness.Instance("Note", "a") + harness.Instance("Note", "b"))
	for _, name := range []string{"Note/a", "Note/b"} {
		s.AwaitField(name, readyStatus, "True")
	}
	t.before = s.Snapshot(t.subject)
	return t
}

const (
	readyStatus = `.status.conditions[?(@.type=="Ready")].status`
	suspension  = `.metadata.annotations.kro\.run/reconcile`
	loanRecord  = `.metadata.annotations.kubectl-rgd/borrowed`
)

// borrow returns once the draft is at work on a.
func (t *trial) borrow() *harness.Process {
	p := t.Start("reconcile", "$NS-note/a", "-f", "draft.yaml", "--borrow", "-o", "json")
	p.AwaitEvent(api.EventReady, `/a"`)
	t.WantField("ConfigMap/a-page", ".data.text", "draft")
	t.WantObjects("Secret", "a-vault")
	return p
}

// kroRepairs edits a page that kro serves, and waits until it has been put right.
func (t *trial) kroRepairs(name string) {
	t.Patch("ConfigMap/"+name+"-page", `data: {text: scribble}`)
	t.AwaitField("ConfigMap/"+name+"-page", ".data.text", name)
}

// writesTo keeps the writes to the children of an instance.
func (t *trial) writesTo(instance string, requests []cluster.Request) []cluster.Request {
	return harness.Filter(requests, func(r cluster.Request) bool {
		return r.IsWrite() && r.Namespace == t.NS && strings.HasPrefix(r.Name, instance+"-")
	})
}

// awaitAsBefore waits until the cluster is what it was, but for the server's bookkeeping and the times and order of conditions.
func (t *trial) awaitAsBefore() {
	t.T.Helper()
	lasting := func(s harness.Snapshot) map[string]string {
		texts := map[string]string{}
		for key, stored := range s.All() {
			o := stored.DeepCopy()
			o.SetResourceVersion("")
			o.SetManagedFields(nil)
			// A child whose spec was changed and restored has a later generation. Only whether it has been observed must be as before.
			isObserved := func(status map[string]any) {
				if generation, found := status["observedGeneration"]; found {
					status["observedGeneration"] = generation == stored.GetGeneration()
				}
			}
			status, _ := o.Object["status"].(map[string]any)
			isObserved(status)
			if o.GetLabels()["kro.run/node-id"] != "" {
				o.SetGeneration(0)
			}
			for _, condition := range harness.MapsAt(o.Object, "status", "conditions") {
				delete(condition, "lastTransitionTime")
				isObserved(condition)
				texts[fmt.Sprint(key, " ", condition["type"])] = harness.JSON(condition)
			}
			unstructured.RemoveNestedField(o.Object, "status", "conditions")
			texts[key] = harness.JSON(o.Object)
		}
		return texts
	}
	harness.Eventually(t.T, func() error {
		if diff := cmp.Diff(lasting(t.before), lasting(t.Snapshot(t.subject))); diff != "" {
			return fmt.Errorf("the cluster differs (-before +now):\n%s", diff)
		}
		return nil
	})
}
