package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A Fleet is one look at the selected instances. It lists each kind once and watches nothing.
type Fleet struct {
	Session *Session
	Set     *input.Set
	// Chosen holds the chosen graphs in order, and Graphs also those nested in them.
	Chosen []*definition.Compiled
	Graphs map[schema.GroupKind]*definition.Compiled
	// Keys holds the instances in scope, live or given, in order, and Live those that exist.
	Keys []object.Key
	Live map[object.Key]*unstructured.Unstructured
	// Unlisted holds why a graph's instances are missing from those. Only [AlsoUnlisted] allows that.
	Unlisted map[schema.GroupKind]error

	informers *ChildInformers
	assumed   once.Set[*dialect.Dialect]
}

// Leniency says which graphs a fleet takes in that cannot run. Any other is an error.
type Leniency int

// The leniencies.
const (
	// OnlyValid takes none that is invalid.
	OnlyValid Leniency = iota
	// AlsoInvalid takes those that are invalid, or could not be loaded, as the cluster stores them.
	AlsoInvalid
	// AlsoGone takes the cluster's that are invalid, and those of which only the CRD is left.
	AlsoGone
	// AlsoUnlisted also takes, if all graphs are chosen, those whose instances may not be listed, unless that is all of them.
	AlsoUnlisted
)

// List returns errors in the user's words.
func List(ctx context.Context, session *Session, lenient Leniency) (*Fleet, error) {
	f := &Fleet{Session: session, Graphs: map[schema.GroupKind]*definition.Compiled{}, Live: map[object.Key]*unstructured.Unstructured{}}
	session.Hub.Connect()
	err := f.readGraphs(ctx, lenient)
	if err == nil {
		err = f.readInstances(ctx, lenient == AlsoUnlisted && session.Options.AllGraphs)
	}
	return f, session.Explain(err)
}

func (f *Fleet) readGraphs(ctx context.Context, lenient Leniency) (err error) {
	request := f.Session.Request()
	request.Abandoned, request.SparesStored = lenient >= AlsoGone, lenient == AlsoInvalid
	if f.Set, err = f.Session.Load(ctx, request); err != nil {
		return err
	}
	chosen, all := f.Set.Compile(ctx)
	for _, rgd := range chosen {
		if err := cmp.Or(rgd.Err, rgd.Invalid()); err != nil && (lenient == OnlyValid || lenient == AlsoInvalid && !rgd.Definition.IsAsStored()) {
			return err
		}
	}
	for kind, rgd := range all {
		if f.Graphs[kind], err = rgd.ResolveCRD(ctx, f.Session.Catalog); err != nil {
			return err
		}
		f.Session.Warn(rgd.Warnings()...)
	}
	for _, rgd := range chosen {
		f.Chosen = append(f.Chosen, f.Graphs[rgd.GroupKind()])
	}
	f.informers = NewChildInformers(f.Session.Options, f.Graphs, true)
	return nil
}

func (f *Fleet) readInstances(ctx context.Context, mayLackRights bool) error {
	selection := f.Set.Selection
	var lists []*watch.Subscription
	var listed []schema.GroupKind
	for _, rgd := range f.Chosen {
		for _, query := range InstanceQueries(selection, rgd, true) {
			lists, listed = append(lists, f.Session.Hub.Subscribe(query, nil)), append(listed, rgd.GroupKind())
		}
		for _, query := range f.informers.Queries(selection, rgd) {
			f.Session.Hub.Subscribe(query, nil)
		}
	}
	f.Unlisted = map[schema.GroupKind]error{}
	for i, list := range lists {
		if err := list.Wait(ctx); mayLackRights && apierrors.IsForbidden(err) && len(f.Unlisted) < len(lists)-1 {
			f.Unlisted[listed[i]] = f.Session.Explain(err)
		} else if err != nil {
			return err
		}
		for _, instance := range list.List() {
			if selection.Selects(instance) {
				f.Live[object.KeyOf(instance)] = instance
			}
		}
	}
	keys := slices.Concat(slices.Collect(maps.Keys(f.Live)), slices.Collect(maps.Keys(selection.Documents)))
	slices.SortFunc(keys, object.Key.Compare)
	f.Keys = slices.Compact(keys)
	err := selection.CheckFound(f.Keys)
	if err != nil && len(f.Chosen) == 1 && f.Chosen[0].Definition.IsInactive() {
		_, why := f.Chosen[0].GraphState()
		err = fmt.Errorf("%w, and its ResourceGraphDefinition is Inactive: %s", err, why[0])
	}
	return err
}

// Scope says which instances these are.
func (f *Fleet) Scope() api.Scope { return f.Set.Selection.Scope(len(f.Keys)) }

// Instance readies an instance, selected or nested, to be assessed.
func (f *Fleet) Instance(ctx context.Context, rgd *definition.Compiled, instance *unstructured.Unstructured) assess.Instance {
	rgd = f.Session.For(ctx, rgd, instance)
	f.assumed.Add(rgd.KroVersion)
	reader := f.Session.Reader(rgd, f.informers, NewSubscriptions(f.Session.Hub, object.KeyOf(instance), nil))
	reader.Unfamiliar = instance.Object["status"] != nil
	return assess.Instance{Object: instance, Compiled: rgd, Store: reader, BaseMask: f.Session.Mask}
}

// KroVersions names the releases that the instances so far were readied for.
func (f *Fleet) KroVersions() []string { return dialect.Names(f.assumed.Keys()...) }
