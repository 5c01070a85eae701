package reconcile

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/graphtest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/plan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/tree"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// Diff predicts what kro, or [Run], would change. It sends only reads and dry runs.
//
// It returns an error if a graph uses a kind that the cluster does not serve, or is newer than this
// plugin. A plan is returned along with that error if there is more to report.
func Diff(ctx context.Context, config *rest.Config, opts api.DiffOptions) (*api.Plan, error) {
	access := kube.DryRunOnly
	if opts.Local {
		access = kube.ReadOnly
	}
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts.Options, access, func(ctx context.Context, session *cluster.Session) (*api.Plan, error) {
		return plan.Build(ctx, session, opts)
	})
}

// DiffOffline is [Diff] without a cluster: it compares the documents in opts with the state that its Base, which must be
// set, would have produced. Documents other than RGDs and instances take the place of live objects, as they do for [Render].
func DiffOffline(ctx context.Context, opts api.DiffOptions) (*api.Plan, error) {
	return plan.BuildOffline(ctx, opts)
}

// History returns the revisions that the cluster keeps of a graph. The options must select exactly one graph.
func History(ctx context.Context, config *rest.Config, opts api.Options) (*api.RevisionList, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, cluster.History)
}

// DefinitionAt returns a revision of the selected graph, as an RGD that can be applied. It masks nothing,
// so it returns an error for an RGD that may contain a secret unless [api.Options.ShowSecrets] is set.
func DefinitionAt(ctx context.Context, config *rest.Config, opts api.Options, revision int64) (*unstructured.Unstructured, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) (*unstructured.Unstructured, error) {
		return cluster.Restored(ctx, session, revision)
	})
}

// Tree returns the state of each selected instance and its nodes, with the reasons why they are not ready. It only reads.
func Tree(ctx context.Context, config *rest.Config, opts api.Options) (*api.Forest, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, tree.Build)
}

// Explain is [Tree] plus the declared fields of each child. With [api.Options.For], only the child
// that leads to that object has them.
func Explain(ctx context.Context, config *rest.Config, opts api.Options) (*api.Forest, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, tree.Explain)
}

// Shapes returns the nodes and dependencies of the graphs in the documents, as a forest without instances. It makes no request.
func Shapes(ctx context.Context, opts api.Options) (*api.Forest, error) {
	return offline.Shapes(ctx, opts)
}

// Status summarizes [Tree] and reports whether kro is running. With no targets and no documents, it covers every graph.
func Status(ctx context.Context, config *rest.Config, opts api.Options) (*api.Overview, error) {
	opts.AllGraphs = opts.AllGraphs || len(opts.Targets)+len(opts.Documents) == 0 && opts.For == ""
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, tree.Overview)
}

// Inspect returns a CEL evaluator for the single selected instance and its live objects. The evaluator makes no further request.
func Inspect(ctx context.Context, config *rest.Config, opts api.Options) (api.Evaluator, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, cluster.Inspect)
}

// InspectFiles is [Inspect] for the objects that [Render] produces from the documents. It makes no request.
func InspectFiles(ctx context.Context, opts api.Options) (api.Evaluator, error) {
	return offline.Inspect(ctx, opts)
}

// Objects returns shell completions for [api.Options.For]: every KIND/ if word has no slash yet, and otherwise every KIND/NAME.
func Objects(ctx context.Context, config *rest.Config, opts api.Options, word string) ([]string, error) {
	opts.For = ""
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) ([]string, error) {
		return cluster.ObjectNames(ctx, session, word)
	})
}

// Graphs returns the names of the RGDs in the cluster.
func Graphs(ctx context.Context, config *rest.Config) ([]api.GraphName, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, api.Options{}, kube.ReadOnly, cluster.GraphNames)
}

// Instances returns the names of the selected live instances, sorted. It compiles nothing.
func Instances(ctx context.Context, config *rest.Config, opts api.Options) ([]string, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, cluster.InstanceNames)
}

// Render returns the children of the instances in the documents, as their templates declare them, without
// kro's labels. Other documents take the place of live objects. It makes no request and masks nothing.
func Render(ctx context.Context, opts api.Options) (*api.Rendering, error) {
	return offline.Render(ctx, opts)
}

// Roles returns, for each graph in the documents, the least ClusterRole with which kro can serve it. It makes no request.
func Roles(ctx context.Context, opts api.Options) ([]*rbacv1.ClusterRole, error) {
	return offline.Roles(ctx, opts)
}

// Check returns every error and warning in the documents, in order. It also renders their instances,
// and reports the children that an API server would reject. It makes no request.
func Check(ctx context.Context, opts api.Options) (*api.Findings, error) {
	return offline.Validate(ctx, opts), ctx.Err()
}

// Test runs the GraphTests in the documents, each case against an in-memory cluster. It makes no
// request. It returns an error if there is neither a case to run nor a mistake to report.
func Test(ctx context.Context, opts api.TestOptions) (*api.TestReport, error) {
	return graphtest.Run(ctx, opts)
}

// TestFormat returns the JSON Schema of a GraphTest.
func TestFormat() *spec.Schema { return crd.JSONSchema(graphtest.Format()) }

// Describe returns the instance API of the single selected graph, as the cluster serves it.
func Describe(ctx context.Context, config *rest.Config, opts api.Options) (*api.InstanceAPI, error) {
	return cluster.WithSession(ctx, cluster.Server{Config: config}, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) (*api.InstanceAPI, error) {
		served, err := session.Served(ctx)
		if err != nil {
			return nil, err
		}
		return offline.DescribeServed(ctx, opts, served.Set, served.Compiled, served.CRD)
	})
}

// DescribeFiles is [Describe] for a graph in the documents. It makes no request.
func DescribeFiles(ctx context.Context, opts api.Options) (*api.InstanceAPI, error) {
	return offline.Describe(ctx, opts)
}

// KroVersions returns the versions of kro that [api.Options.KroVersion] accepts, oldest first.
func KroVersions() []string { return dialect.Names(dialect.All...) }

// KroVersionOf returns the one of [KroVersions] that a release such as v0.10.2 behaves as. It returns "auto" unchanged.
func KroVersionOf(release string) (string, error) {
	kro, err := dialect.Named(release)
	if kro == nil {
		return dialect.Auto, err
	}
	return kro.Name, nil
}
