package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/gitops"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/tree"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// This file finds out, from the cluster alone, which instances take part and which of them have been moved already.

// A member is an instance that takes part in a rollout.
type member struct {
	key object.Key
	// isMoved is set while a rollout has borrowed or pinned the instance, or may have. isFirst is set if the user wants it to go first.
	isMoved, isFirst bool
	// revision, if not 0, is the revision that the instance has been pinned to, and must run to count as healthy.
	revision int64
}

func keysOf(members []*member) (keys []object.Key) {
	for _, m := range members {
		keys = append(keys, m.key)
	}
	return keys
}

func namesOf(keys []object.Key) (names []string) {
	for _, key := range keys {
		names = append(names, key.String())
	}
	return names
}

// inForce returns the options that select some instances by name, whatever labels they have by now, under the cluster's definition.
func (r *rollout) inForce(keys []object.Key) api.Options {
	opts := r.opts.Options
	opts.Targets, opts.Selector, opts.Only, opts.Documents = []api.Target{{Graph: r.result.Graph}}, nil, sets.New(namesOf(keys)...), nil
	return opts
}

// underNew is like inForce, under the new definition.
func (r *rollout) underNew(keys []object.Key) api.Options {
	opts := r.inForce(keys)
	opts.Documents = r.opts.Documents
	return opts
}

func (r *rollout) forNew(members []*member) api.Options { return r.underNew(keysOf(members)) }

// selection returns the user's options, under the cluster's definition.
func (r *rollout) selection() api.Options {
	opts := r.opts.Options
	if opts.Documents, opts.AllInstances = nil, true; len(opts.Targets) == 0 {
		opts.Targets = []api.Target{{Graph: r.result.Graph}}
	}
	return opts
}

// survey chooses the graph and the members. It writes nothing.
func (r *rollout) survey(ctx context.Context) (err error) {
	if r.graph, err = inSession(ctx, r, r.opts.Options, kube.ReadOnly, r.chooseGraph); err != nil {
		return err
	}
	r.result.Graph, r.result.IsMerged = r.graph.Definition.OwnerName(), r.borrows() && r.graph.IsInForce()
	skips, err := inSession(ctx, r, r.selection(), kube.ReadWrite, r.chooseMembers)
	if err != nil {
		return err
	}
	for _, event := range skips {
		r.emit(event)
	}
	slices.SortStableFunc(r.members, func(a, b *member) int {
		return cmp.Or(trueFirst(a.isMoved, b.isMoved), trueFirst(a.isFirst, b.isFirst))
	})
	return nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (r *rollout) chooseGraph(ctx context.Context, session *cluster.Session) (*definition.Compiled, error) {
	set, err := session.Load(ctx, session.Request())
	if err != nil {
		return nil, err
	}
	chosen, _ := set.Compile(ctx)
	if len(chosen) != 1 || len(set.Given()) > 1 {
		return nil, errors.New("a rollout changes one graph: name only that graph, and give only its RGD with -f")
	}
	rgd, err := set.ResolveCRD(ctx, chosen[0])
	if err = cmp.Or(chosen[0].Err, chosen[0].Invalid(), err); err != nil {
		return nil, err
	}
	switch d := rgd.Definition; {
	case len(set.Selection.Documents) > 0:
		return nil, errors.New("a rollout does not apply instances: give only the RGD with -f")
	case r.borrows() && !d.FromFile:
		return nil, fmt.Errorf("the files do not contain the RGD %s", rgd.Name())
	case d.StoredUnknown:
		return nil, errors.New("a rollout needs permission to list ResourceGraphDefinitions")
	case !d.IsStored():
		return nil, fmt.Errorf("the cluster has no ResourceGraphDefinition for %s, so there is nothing to roll out from", d.Header.GVK.Kind)
	case rgd.WhyUnsupported() != "":
		return nil, errors.New("cannot be checked: " + rgd.WhyUnsupported())
	case r.borrows() && d.Header.Manual && (!r.opts.Trial && !r.opts.DryRun || rgd.IsInForce()):
		return nil, errors.New("the RGD has the rollout strategy Manual, so merging it updates no instance: try the file with --once, merge it, and then roll its revision out with --to")
	case r.opts.To > 0:
		_, err = session.Revision(ctx, r.opts.To)
	}
	return rgd, err
}

// chooseMembers sets the members and the skipped instances, and returns an event for each of the latter.
func (r *rollout) chooseMembers(ctx context.Context, session *cluster.Session) (skips []api.Event, err error) {
	user := sync.OnceValues(func() (loan.Borrower, error) { return session.NewBorrower(ctx) })
	fleet, unhealthy, err := tree.Survey(ctx, session)
	if err == nil {
		err = r.checkFleet(fleet)
	}
	if err != nil {
		return nil, err
	}
	r.result.Scope = fleet.Scope()
	inGit := &api.PinsInGitError{Annotation: fmt.Sprintf(`%s: "%d"`, applyset.AnnotationRevision, r.opts.To)}
	for _, key := range fleet.Keys {
		live := fleet.Live[key]
		r.env.Stream.Widen(api.Outline{Instance: key.String(), Object: object.Ref(live).String()})
		m := &member{key: key, isFirst: r.opts.First != nil && r.opts.First.Matches(labels.Set(live.GetLabels()))}
		lent, isLent := loan.InForce(live)
		lent.Rollout = lent.Rollout && isLent
		pinned, isPinned := readPinning(live)
		if isPinned && (r.opts.Undo || pinned.To == r.opts.To) {
			m.isMoved, m.revision = true, pinned.To
		} else if lent.Rollout && r.opts.To == 0 {
			borrower, err := user()
			if err != nil {
				return nil, err
			}
			m.isMoved = borrower.Holds(live)
		}

		var why string
		switch pin, _ := object.PinOf(live); {
		case m.isMoved:
		case r.opts.Undo && lent.Rollout:
			return nil, fmt.Errorf("%s is %s for a rollout, which only that user can undo; to hand it back anyway, run reconcile --hand-back --force", key, loan.WhySuspended(live))
		case r.opts.Undo:
			continue
		case applyset.Suspended(live):
			why = "it is " + loan.WhySuspended(live)
		case object.IsDeleting(live):
			why = "it is being deleted"
		case r.borrows() && !r.graph.Definition.Header.Manual && pin.Number > 0 && fleet.Chosen[0].RevisionFor(live).PinnedRevision() > 0:
			why = fmt.Sprintf("it is pinned to revision %d, so the merge does not move it", pin.Number)
		case unhealthy[key].State != "" && !r.result.IsMerged: // after the merge, the new definition may be the cause
			why = fmt.Sprintf("it is %s: %s", unhealthy[key].State, unhealthy[key].Why)
		case r.opts.To > 0 && object.RecordedRevision(live) == 0:
			why = "its status records no revision, so it could not be moved back"
		case r.opts.To > 0 && object.RecordedRevision(live) != r.opts.To && gitops.Declares(live, pinPath):
			inGit.Instances = append(inGit.Instances, key.Kind.Kind+" "+key.String())
		}
		if why != "" {
			r.skipped, skips = append(r.skipped, key), append(skips, api.Event{Instance: key.String(), Reason: "Skipped", Message: "skipped, because " + why})
		} else {
			r.members = append(r.members, m)
		}
	}
	if r.result.Skipped = len(skips); len(inGit.Instances) > 0 {
		return nil, inGit
	}
	return skips, nil
}

// checkFleet returns an error if the selected instances cannot be rolled out in the way that the options ask for.
func (r *rollout) checkFleet(fleet *cluster.Fleet) error {
	rgd := fleet.Chosen[0]
	pins := slices.ContainsFunc(fleet.Keys, func(key object.Key) bool { return rgd.RevisionFor(fleet.Live[key]).PinnedRevision() > 0 })
	switch {
	case fleet.Set.Selection.IgnoresNamespace() != nil:
		return fmt.Errorf("%s is cluster-scoped, so -n cannot narrow the selection: remove -n", rgd.GroupKind().Kind)
	case len(fleet.Keys) == 0:
		return fmt.Errorf("%s has no instance %s", rgd.Name(), fleet.Scope().Where)
	case r.opts.To == 0:
	case !pins:
		return fmt.Errorf("kro does not pin revisions in this cluster, because its feature gate %s is off: roll the RGD out with -f before you merge it", graph.PinningGate)
	case !rgd.Definition.Header.Manual:
		return fmt.Errorf("%s has the strategy Latest, so each revision reaches its instances at once, and there is nothing to stage: "+
			"set spec.rollout.strategy to Manual, or roll the RGD out with -f before you merge it", rgd.Name())
	}
	return nil
}

// addNewcomers adds the instances that have been created, or have joined the selection, since the survey.
func (r *rollout) addNewcomers(ctx context.Context) error {
	fleet, err := inSession(ctx, r, r.selection(), kube.ReadOnly, func(ctx context.Context, s *cluster.Session) (*cluster.Fleet, error) {
		return cluster.List(ctx, s, cluster.OnlyValid)
	})
	if err != nil {
		return err
	}
	known := sets.New(slices.Concat(keysOf(r.members), r.skipped)...)
	for _, key := range fleet.Keys {
		if !known.Has(key) && !applyset.Suspended(fleet.Live[key]) {
			r.members = append(r.members, &member{key: key})
		}
	}
	r.result.Scope = fleet.Scope()
	return nil
}
