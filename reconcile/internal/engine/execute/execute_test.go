package execute_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/execute"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var errInjected = errors.New("injected")

// A recorder is an [execute.Writer] that records its calls. Only Apply changes the live objects.
type recorder struct {
	scene *assesstest.Scene
	calls []string
	// failAt is a prefix of the first call that returns an error.
	failAt string
	// stuckAt is the Remove call that returns an obstacle.
	stuckAt    string
	unanswered []object.Key
}

func (r *recorder) record(call string) error {
	r.calls = append(r.calls, call)
	if r.failAt != "" && strings.HasPrefix(call, r.failAt) {
		return errInjected
	}
	return nil
}

func (r *recorder) Instance() *unstructured.Unstructured  { return r.scene.Object }
func (r *recorder) UnansweredCreates() []object.Key       { return r.unanswered }
func (r *recorder) RemoveFinalizer(context.Context) error { return r.record("finalizer") }

func (r *recorder) WriteInventory(_ context.Context, inventory applyset.Inventory) error {
	return r.record(fmt.Sprint("inventory ", inventory.Kinds()))
}

func (r *recorder) Apply(_ context.Context, due *assess.Assessment) (*assess.Assessment, error) {
	if !due.NeedsApply() {
		return due, nil
	}
	for _, child := range due.Due() {
		r.scene.Live[child.Key.Name] = assesstest.AsApplied(child.Desired())
	}
	return r.scene.Assess(assesstest.PassView), r.record("apply")
}

func (r *recorder) Remove(ctx context.Context, a *assess.Assessment, from assess.Freshness) (assess.Removal, assess.Obstacles, error) {
	call := map[assess.Freshness]string{assess.Cached: "remove cached", assess.Fresh: "remove fresh"}[from]
	var obstacles assess.Obstacles
	if call == r.stuckAt {
		obstacles = assess.Obstacles{{Type: api.EventWait, Reason: assess.ReasonFinalizer}}
	}
	return a.Removal(ctx, from), obstacles, r.record(call)
}

func (r *recorder) WriteStatus(_ context.Context, fields map[string]any) (assess.Obstacles, error) {
	return nil, r.record(fmt.Sprint("status ", fields["state"]))
}

type writeCase struct {
	name  string
	setUp func(*recorder)
	want  string
}

func checkWrites(t *testing.T, cases []writeCase, pass func(*recorder) error) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := &recorder{scene: assesstest.Converged(t)}
			c.setUp(r)
			if err := pass(r); errors.Is(err, errInjected) != (r.failAt != "") {
				t.Errorf("got the error %v", err)
			}
			assesstest.Equal(t, "writes", strings.Join(r.calls, ", "), c.want)
		})
	}
}

func TestTheOrderOfWritesInConverge(t *testing.T) {
	const one, both = "inventory [ConfigMap], ", "inventory [ConfigMap Namespace], "
	missing := func(r *recorder) { delete(r.scene.Live, "front") }
	orphan := func(r *recorder) { r.scene.AddNamespace("yard") }
	checkWrites(t, []writeCase{
		{"inventory, apply, prune, status", missing, one + "apply, remove cached, " + one + "status ACTIVE"},
		{"the inventory covers a new kind before its apply", func(r *recorder) { missing(r); r.scene.Object.SetAnnotations(nil) },
			one + "apply, remove cached, " + one + "status ACTIVE"},
		{"a failed inventory write ends the pass", func(r *recorder) { missing(r); r.failAt = "inventory" }, "inventory [ConfigMap]"},
		{"a failed apply ends the pass", func(r *recorder) { missing(r); r.failAt = "apply" }, one + "apply"},
		{"a halted pass writes only the status", func(r *recorder) { missing(r); orphan(r); r.scene.Set("shop", "spec.tills", int64(0)) }, "status ERROR"},
		{"an unready node holds back pruning", func(r *recorder) { orphan(r); r.scene.Set("web", "data.ready", "no") }, both + both + "status IN_PROGRESS"},
		{"the inventory shrinks after a fresh list", orphan, both + "remove cached, remove fresh, " + one + "status ACTIVE"},
		{"it does not shrink if the fresh list finds an obstacle", func(r *recorder) { orphan(r); r.stuckAt = "remove fresh" },
			both + "remove cached, remove fresh, " + both + "status IN_PROGRESS"},
		{"it does not shrink if the fresh list fails", func(r *recorder) { orphan(r); r.failAt = "remove fresh" }, both + "remove cached, remove fresh"},
		{"it does not shrink while an orphan is held back", func(r *recorder) {
			orphan(r)
			r.scene.Adjust = func(in *assess.Instance) { in.PruneHold = assess.Hold{By: "draft", Until: "later"} }
		}, both + "remove cached, " + both + "status ACTIVE"},
		{"it keeps the kind of an unanswered create", func(r *recorder) {
			r.unanswered = []object.Key{{Kind: health.PodKind, Namespace: "default", Name: "a"}}
		}, one + "remove cached, inventory [ConfigMap Pod], status ACTIVE"},
	}, func(r *recorder) error {
		_, err := execute.Converge(t.Context(), r, r.scene.Assess(assesstest.PassView))
		return err
	})
}

func TestTheOrderOfWritesInTearDown(t *testing.T) {
	checkWrites(t, []writeCase{
		{"the finalizer is removed last, after a fresh list", func(*recorder) {}, "remove cached, remove fresh, finalizer"},
		{"a terminating member keeps the finalizer", func(r *recorder) { r.stuckAt = "remove cached" }, "remove cached, status DELETING"},
		{"so does a member that the cache missed", func(r *recorder) { r.stuckAt = "remove fresh" }, "remove cached, remove fresh, status DELETING"},
		{"so does a failed list", func(r *recorder) { r.failAt = "remove fresh" }, "remove cached, remove fresh"},
		{"an instance with another finalizer gets a status first", func(r *recorder) {
			r.scene.Object.SetFinalizers([]string{applyset.Finalizer, "example.com/hold"})
		}, "remove cached, remove fresh, status DELETING, finalizer"},
	}, func(r *recorder) error {
		r.scene.Terminate("shop")
		_, err := execute.TearDown(t.Context(), r, r.scene.Assess(assesstest.PassView))
		return err
	})
}
