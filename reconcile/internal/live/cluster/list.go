package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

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

// A Fleet is the selected graphs and instances, read once. It lists each kind once and watches nothing.
type Fleet struct {
	Session *Session
	Set     *input.Set
	// Chosen holds the selected graphs in order. Graphs holds them and the graphs that they nest.
	Chosen []*definition.Compiled
	Graphs map[schema.GroupKind]*definition.Compiled
	// Keys holds the selected instances in order, from the cluster and from the documents. Live holds the instances that exist.
	Keys []object.Key
	Live map[object.Key]*unstructured.Unstructured
	// Unlisted holds the error for each graph whose instances could not be listed. It is empty except with [AlsoUnlisted].
	Unlisted map[schema.GroupKind]error

	// informers lists the children of any instance. named, if not nil, lists only those of the few instances that are selected.
	informers, named *ChildInformers
	// unnamed holds the informers of each further instance that has been asked for, if named is not nil.
	unnamed      once.Memo[object.Key, *ChildInformers]
	unnamedCount atomic.Int32
	assumed      once.Set[*dialect.Dialect]
}

// Leniency says which graphs [List] accepts although they cannot run. Any other such graph is an error.
type Leniency int

// The levels of leniency.
const (
	// OnlyValid accepts no invalid graph.
	OnlyValid Leniency = iota
	// AlsoInvalid accepts a graph that is invalid or could not be loaded, if its RGD is the same as the cluster's.
	AlsoInvalid
	// AlsoGone accepts the cluster's invalid graphs, and graphs whose RGD was deleted but whose CRD remains.
	AlsoGone
	// AlsoUnlisted is AlsoGone, and with AllGraphs also accepts graphs whose instances may not be listed, if some list is allowed.
	AlsoUnlisted
)

// List reads the selected graphs and instances. Its errors are formatted for the user.
func List(ctx context.Context, session *Session, lenient Leniency) (*Fleet, error) {
	return session.list(ctx, session.Request(), lenient)
}

// ListFor is like List, and also selects what a change affects. The change may be nil.
func ListFor(ctx context.Context, session *Session, change *input.Change, lenient Leniency) (*Fleet, error) {
	request := session.Request()
	request.Change = change
	return session.list(ctx, request, lenient)
}

func (s *Session) list(ctx context.Context, request input.Request, lenient Leniency) (*Fleet, error) {
	f := &Fleet{Session: s, Graphs: map[schema.GroupKind]*definition.Compiled{}, Live: map[object.Key]*unstructured.Unstructured{}}
	s.Hub.Connect()
	err := f.readGraphs(ctx, request, lenient)
	if err == nil {
		err = f.readInstances(ctx, lenient == AlsoUnlisted && request.Options.AllGraphs)
	}
	return f, s.Explain(err)
}

func (f *Fleet) readGraphs(ctx context.Context, request input.Request, lenient Leniency) (err error) {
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
	f.informers = NewChildInformers(request.Options, f.Graphs, true)
	if len(f.Graphs) == 1 && f.Chosen[0].Definition.IsStored() {
		f.informers.selectByExclusion(f.Chosen[0].GroupKind().Kind, f.Set.Known())
	}
	return nil
}

// listChildren starts the lists of the children that the selected instances will need. If those are few, they can be named in keys.
func (f *Fleet) listChildren(keys []object.Key) {
	if len(f.Graphs) == 1 || len(keys) <= narrowLists { // more would have too many nested instances to list one by one
		f.named = f.informers.narrowedTo(keys)
	}
	for _, rgd := range f.Chosen {
		for _, query := range cmp.Or(f.named, f.informers).Queries(f.Set.Selection, rgd) {
			f.Session.Hub.Subscribe(query, nil)
		}
	}
}

func (f *Fleet) readInstances(ctx context.Context, mayLackRights bool) error {
	selection := f.Set.Selection
	var lists []*watch.Subscription
	var listed []schema.GroupKind
	for _, rgd := range f.Chosen {
		for _, query := range InstanceQueries(selection, rgd, true) {
			lists, listed = append(lists, f.Session.Hub.Subscribe(query, nil)), append(listed, rgd.GroupKind())
		}
	}
	var named []object.Key
	var awaitsKeys bool
	if len(f.Chosen) == 1 {
		named = selection.Named(f.Chosen[0].Definition)
		byLabel, byField := selection.Selectors(f.Chosen[0].Definition)
		awaitsKeys = named == nil && byLabel+byField != "" // few may match, which is worth a round trip
	}
	if !awaitsKeys {
		f.listChildren(named)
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
	if f.Keys = slices.Compact(keys); awaitsKeys {
		f.listChildren(f.Keys)
	}
	err := selection.CheckFound(f.Keys)
	if err != nil && len(f.Chosen) == 1 && f.Chosen[0].Definition.IsInactive() {
		_, why := f.Chosen[0].GraphState()
		err = fmt.Errorf("%w, and its ResourceGraphDefinition is Inactive: %s", err, why[0])
	}
	return err
}

// Scope describes which instances the fleet covers.
func (f *Fleet) Scope() api.Scope { return f.Set.Selection.Scope(len(f.Keys)) }

// Instance prepares a selected or nested instance for assessment.
func (f *Fleet) Instance(ctx context.Context, rgd *definition.Compiled, instance *unstructured.Unstructured) assess.Instance {
	rgd = f.Session.For(ctx, rgd, instance)
	f.assumed.Add(rgd.KroVersion)
	key := object.KeyOf(instance)
	reader := f.Session.Reader(rgd, f.informersFor(key), NewSubscriptions(f.Session.Hub, key, nil))
	reader.Unfamiliar = instance.Object["status"] != nil
	return assess.Instance{Object: instance, Compiled: rgd, Store: reader, BaseMask: f.Session.Mask}
}

// informersFor returns the informers that list an instance's children at the least cost.
func (f *Fleet) informersFor(key object.Key) *ChildInformers {
	switch {
	case f.named == nil:
		return f.informers
	case f.named.hasWhole(key.ApplySet()):
		return f.named
	}
	// This one is nested in a named instance, or is not selected. After a few of those, one list for all is cheaper.
	informers, _ := f.unnamed.Get(key, func() (*ChildInformers, error) {
		if f.unnamedCount.Add(1) > narrowLists {
			return f.informers, nil
		}
		return f.informers.narrowedTo([]object.Key{key}), nil
	})
	return informers
}

// KroVersions returns the versions of kro that [Fleet.Instance] has assumed so far.
func (f *Fleet) KroVersions() []string { return dialect.Names(f.assumed.Keys()...) }
