package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// maxNesting bounds how far plans and trees look into graphs within graphs.
const maxNesting = 16

// A census is one look at the cluster, for the commands that do not follow it.
// It lists each kind once and watches nothing.
type census struct {
	*session
	choice *choice
	in     *input
	// graphs holds the chosen graphs and those nested in them.
	graphs  map[schema.GroupKind]*blueprint
	sources *childSources
	// live holds the selected instances that exist.
	live map[objectKey]*unstructured.Unstructured
}

type censusOptions struct {
	access kube.Access
	// lenient takes in graphs that are invalid or whose RGD is gone.
	lenient bool
}

// takeCensus returns errors in the user's words. The caller closes the hub.
func takeCensus(ctx context.Context, config *rest.Config, opts Options, how censusOptions) (*census, error) {
	s, err := connect(config, opts, how.access, nil)
	if err != nil {
		return nil, err
	}
	c := &census{session: s, graphs: map[schema.GroupKind]*blueprint{}, live: map[objectKey]*unstructured.Unstructured{}}
	if err = c.readGraphs(ctx, how.lenient); err == nil {
		err = c.readInstances(ctx)
	}
	if err != nil {
		s.hub.Close()
		return nil, s.explain(err)
	}
	return c, nil
}

func (c *census) readGraphs(ctx context.Context, lenient bool) error {
	c.in = sortInput(c.opts.Documents, c.opts.Limits)
	cluster, err := c.readStored(ctx)
	if err != nil {
		return err
	}
	var unchosen error
	c.choice, unchosen = choose(c.opts, c.in, cluster)
	_, unknown := errors.AsType[*unknownGraphError](unchosen)
	if lenient && (c.opts.AllGraphs || unknown || unchosen != nil && len(c.choice.known) == 0) {
		abandoned, err := c.readAbandoned(ctx, c.choice.known)
		if err != nil {
			return err
		}
		cluster.definitions = append(cluster.definitions, abandoned...)
		c.choice, unchosen = choose(c.opts, c.in, cluster)
	}
	compiler := c.newCompiler(ctx, c.choice, c.in)
	if err := cmp.Or(c.checkInput(compiler), unchosen); err != nil {
		return err
	}

	for _, def := range c.choice.chosen {
		compiled := compiler.compile(def)
		if err := cmp.Or(compiled.err, invalid(compiled.diagnostics())); err != nil && !lenient {
			return err
		}
	}
	for kind, compiled := range compiler.done {
		b, err := c.place(ctx, compiled)
		if err != nil {
			return err
		}
		c.graphs[kind] = b
		c.warnOfSource(b)
	}
	c.sources = newChildSources(c.choice, slices.Collect(maps.Keys(c.graphs)), true)
	return nil
}

func (c *census) readInstances(ctx context.Context) error {
	var lists []*watch.Subscription
	for _, def := range c.choice.chosen {
		b := c.graphs[def.kind()]
		for _, query := range c.choice.instanceQueries(b, true) {
			lists = append(lists, c.hub.Subscribe(query, nil))
		}
		for _, query := range c.choice.childQueries(b, c.sources) {
			c.hub.Subscribe(query, nil) // so that the lists run side by side
		}
	}
	for _, list := range lists {
		if err := list.Wait(ctx); err != nil {
			return err
		}
		for _, instance := range list.List() {
			if c.choice.selects(instance) {
				c.live[keyOf(instance)] = instance
			}
		}
	}
	return c.choice.absentTargets(c.selected())
}

// selected returns the instances in scope, live or given, in order.
func (c *census) selected() []objectKey {
	keys := slices.Concat(sortedKeys(c.live), sortedKeys(c.choice.documents))
	slices.SortFunc(keys, objectKey.compare)
	return slices.Compact(keys)
}

func (c *census) subject(b *blueprint, instance *unstructured.Unstructured) *subject {
	key := keyOf(instance)
	return &subject{
		session: c.session, blueprint: b, sources: c.sources, reader: newReader(c.hub, key, nil), memory: newMemory(),
		key: key, instance: instance,
	}
}

// inParallel maps items, a bounded number at a time.
func inParallel[T, R any](limit int, items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // nothing fails
	return results
}

// Graphs returns the definitions in the cluster.
func Graphs(ctx context.Context, config *rest.Config) ([]GraphName, error) {
	s, err := connect(config, Options{}, kube.ReadOnly, nil)
	if err != nil {
		return nil, err
	}
	defer s.hub.Close()
	cluster, err := s.readStored(ctx)
	names := make([]GraphName, len(cluster.definitions))
	for i, def := range cluster.definitions {
		names[i] = GraphName{Name: def.Name, Kind: def.GVK.Kind, Plural: def.Plural}
	}
	return names, s.explain(cmp.Or(err, cluster.refused))
}

// Instances returns the names of the selected live instances, sorted. It compiles nothing.
func Instances(ctx context.Context, config *rest.Config, opts Options) ([]string, error) {
	s, err := connect(config, opts, kube.ReadOnly, nil)
	if err != nil {
		return nil, err
	}
	defer s.hub.Close()
	cluster, err := s.readStored(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	c, err := choose(s.opts, sortInput(opts.Documents, s.opts.Limits), cluster)
	if err != nil {
		return nil, err
	}

	var names []string
	for _, def := range c.chosen {
		for _, namespace := range c.namespaces(def) {
			instances, err := s.client.List(ctx, kube.Ref{Resource: def.instanceKind().Resource(), Namespace: namespace}, "")
			if err != nil && !apierrors.IsNotFound(err) {
				return nil, s.explain(err)
			}
			for _, instance := range instances {
				if c.selects(instance) {
					names = append(names, instance.GetName())
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
