package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A session is one command's connection to a cluster.
type session struct {
	*warner
	opts    Options
	client  *kube.Client
	hub     *watch.Hub
	catalog *catalog
	// revisions holds the highest revision of each RGD, by name.
	revisions memo[string, revision]
	// schemaChanges holds when each CRD, by name, was last seen to change.
	schemaChanges sync.Map
}

func connect(config *rest.Config, opts Options, access kube.Access, notify func(watch.Notice)) (*session, error) {
	opts = opts.withDefaults()
	config = kube.Guard(config, access, opts.Concurrency)
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	hub, err := watch.New(config, watch.Options{Notify: notify})
	if err != nil {
		return nil, err
	}
	return &session{warner: newWarner(opts.Warn), opts: opts, client: client, hub: hub, catalog: &catalog{client: client}}, nil
}

func (o Options) withDefaults() Options {
	o.Namespace = cmp.Or(o.Namespace, metav1.NamespaceDefault)
	o.Concurrency = cmp.Or(max(o.Concurrency, 0), DefaultConcurrency)
	o.Limits.Cost = cmp.Or(o.Limits.Cost, DefaultCostLimit)
	o.Limits.Collection = cmp.Or(o.Limits.Collection, DefaultCollectionLimit)
	if o.Selector == nil {
		o.Selector = labels.Everything()
	}
	return o
}

// instanceShare is how many requests one instance may have in flight. It is fewer
// than one resource may have, so a slow instance never holds up its own kinds.
func (s *session) instanceShare() int { return max(s.opts.Concurrency/2, 1) }

// newCompiler returns a compiler that asks this cluster.
func (s *session) newCompiler(ctx context.Context, c *choice, in *input) *compiler {
	compiler := newCompiler(c, in)
	compiler.served = func(gvk schema.GroupVersionKind) (*kinds.Kind, error) { return s.catalog.kind(ctx, gvk) }
	compiler.inForce = func(def *definition) (*definition, error) { return s.inForce(ctx, def) }
	return compiler
}

// warnOfSource says where the spec that runs is not the one that the user may expect.
func (s *session) warnOfSource(b *blueprint) {
	if b.outdated {
		s.warnf("the ResourceGraphDefinition %s differs from the spec in force, revision %d; using that revision, as kro does", b.Name, b.revision)
	}
	for i, kind := range b.used {
		if kind != nil && kind.Schema == nil {
			s.warnf("no schema for %s could be read: its fields are not checked", describeKind(b.Uses[i]))
		}
	}
}

// schemaLag is how long a server may go on using a CRD's old schema.
const schemaLag = 2 * time.Second

// schemaSettling reports whether the server may still refuse or drop a kind's new fields.
func (s *session) schemaSettling(kind *kinds.Kind) bool {
	value, _ := s.schemaChanges.Load(kind.Resource().GroupResource().String())
	changed, found := value.(time.Time)
	return found && time.Since(changed) < schemaLag
}

// explain turns a failed request into one line for the user.
func (s *session) explain(err error) error {
	if _, isInvalid := errors.AsType[*InvalidError](err); err == nil || isInvalid {
		return err
	}
	switch {
	case fault.IsUnreachable(err):
		return fault.Explained(s.client.Host()+": "+fault.Describe(err), err)
	case apierrors.IsUnauthorized(err):
		return fault.Explained(s.client.Host()+" refused the credentials (Unauthorized): log in again", err)
	}
	return fault.Explained(fault.Describe(err), err)
}

// A warner passes on each distinct warning once, one at a time.
type warner struct {
	report func(Diagnostic)
	said   sync.Map
	turn   chan struct{}
}

func newWarner(report func(Diagnostic)) *warner {
	return &warner{report: report, turn: make(chan struct{}, 1)}
}

func (w *warner) warn(d Diagnostic) {
	if _, repeated := w.said.LoadOrStore(d, true); repeated || w.report == nil {
		return
	}
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.report(d)
}

func (w *warner) warnf(format string, args ...any) {
	w.warn(Diagnostic{Severity: SeverityWarning, Message: fmt.Sprintf(format, args...)})
}
