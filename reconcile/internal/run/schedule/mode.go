package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/pass"
)

func (s *Scheduler) mode() mode.Mode { return s.snapshot.Allowed.Mode }

// selected returns the live instances in scope, in order.
func (s *Scheduler) selected() (instances []*unstructured.Unstructured) {
	for _, key := range object.SortedKeys(s.queue.entries) {
		if f := s.feeds[key.Kind]; f != nil {
			if live, _ := f.get(s.queue.entries[key], s.selects); live != nil {
				instances = append(instances, live)
			}
		}
	}
	return instances
}

// beginMode runs before the first pass, so that an error leaves every instance untouched. A run that
// deletes fixes its list of instances here, and does not delete instances that match the selection later.
func (s *Scheduler) beginMode() error {
	borrower := s.snapshot.Allowed.Borrower
	if s.config.Run.Wait && s.mode().NeedsGraph {
		for _, live := range s.selected() {
			if key := object.KeyOf(live); s.snapshot.Selection.Names(key) && !object.IsDeleting(live) {
				s.named = append(s.named, key)
			}
		}
	}
	switch m := s.mode(); {
	case m.DeletesInstances && (s.snapshot.Selection.Whole() == nil || s.config.Session.Options.AllInstances):
		s.toDelete = map[types.UID]bool{}
		for _, live := range s.selected() {
			s.toDelete[live.GetUID()] = true
		}
	case m.HandlesLoans && !m.TakesLoans:
		borrowers := map[object.Key]string{}
		for _, live := range s.selected() {
			if record, inForce := loan.InForce(live); inForce {
				borrowers[object.KeyOf(live)] = record.Run
			}
		}
		s.borrowed = cluster.NewMemberIndex(borrowers)
	case m.TakesLoans && !s.snapshot.Allowed.Force:
		held := slices.DeleteFunc(s.selected(), func(live *unstructured.Unstructured) bool { return borrower.HeldByAnother(live) == "" })
		if len(held) > 0 {
			first := fmt.Sprintf("%s %s is %s", held[0].GetKind(), object.KeyOf(held[0]), borrower.HeldByAnother(held[0]))
			return errors.New(phrase.AndMore(first, len(held)) + "; pass --force to borrow it anyway")
		}
	}
	return nil
}

// Covers reports whether the run was to delete an instance, directly or as a nested instance. Call it after [Scheduler.Run].
func (s *Scheduler) Covers(key object.Key) bool {
	e := s.queue.entries[key]
	return e != nil && e.last.Phase == assess.TearingDown
}

// EndLoans hands the borrowed instances back unless keep is set, and counts them in the summary. Call it after [Scheduler.Run].
func (s *Scheduler) EndLoans(ctx context.Context, keep bool, summary *api.Summary) error {
	borrowers := map[object.Key]string{}
	for _, key := range object.SortedKeys(s.queue.entries) {
		e := s.queue.entries[key]
		switch {
		case keep && e.memory.HoldsLoan():
			summary.Borrowed, summary.Left = summary.Borrowed+1, append(summary.Left, nameOf(e))
			s.config.Stream.Emit(api.Event{Type: api.EventBorrow, Graph: e.compiled.Name(), Instance: key.String(), Reason: "Kept", Message: "stays borrowed: nothing reconciles it until you run --borrow again or --hand-back"})
		case e.memory.HasRequestedLoan():
			borrowers[key] = s.snapshot.Allowed.Borrower.Run
		}
	}
	s.borrowed = cluster.NewMemberIndex(borrowers)
	lent := object.SortedKeys(borrowers)
	type result struct {
		returned pass.Return
		err      error
	}
	// Each hand-back retries for a while, so the rest give up as soon as one has found the server unreachable.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var failure error
	for i, r := range pace.Map(s.config.Session.Options.Concurrency, lent, func(key object.Key) result {
		e := s.queue.entries[key]
		returned, err := pass.HandBack(ctx, s.request(e, e.compiled))
		if fault.IsUnreachable(err) {
			giveUp()
		}
		return result{returned, err}
	}) {
		countReturn(summary, r.returned)
		if r.err != nil && !r.returned.HandedBack {
			summary.Borrowed, summary.Left = summary.Borrowed+1, append(summary.Left, nameOf(s.queue.entries[lent[i]]))
		}
		if r.err != nil && (failure == nil || !errors.Is(r.err, context.Canceled)) {
			failure = fault.Explained(fmt.Sprintf("handing %s back to kro did not finish: %s", lent[i], fault.Describe(r.err)), r.err)
		}
	}
	return failure
}

func countReturn(summary *api.Summary, r pass.Return) {
	if r.HandedBack {
		summary.HandedBack++
	}
	if r.Incomplete {
		summary.Unrestored++
	}
}

// CountOtherLoans adds to the summary the instances of the selected graphs that the user still holds. Call it after [Scheduler.Run].
func (s *Scheduler) CountOtherLoans(ctx context.Context, summary *api.Summary) error {
	for _, d := range s.snapshot.Selection.Graphs {
		held, err := s.config.Session.LentTo(ctx, s.snapshot.Allowed.Borrower, d)
		if err != nil {
			return fault.Explained("cannot tell whether other instances are still borrowed: "+fault.Describe(err), err)
		}
		for _, live := range held {
			summary.Borrowed, summary.Left = summary.Borrowed+1, append(summary.Left, instanceName(d, object.KeyOf(live)))
		}
	}
	return nil
}
