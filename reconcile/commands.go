package reconcile

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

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

// Diff predicts what [Run] would change. It sends reads and dry runs only.
//
// Where a graph lacks a kind or is newer than this plugin, that is the error. A plan
// comes with it if there is more to say.
func Diff(ctx context.Context, config *rest.Config, opts api.DiffOptions) (*api.Plan, error) {
	access := kube.DryRunOnly
	if opts.Local {
		access = kube.ReadOnly
	}
	return look(ctx, config, opts.Options, access, func(ctx context.Context, session *cluster.Session) (*api.Plan, error) {
		return plan.Build(ctx, session, opts)
	})
}

// DiffFrom is [Diff] without a cluster: it plans the documents in the options against what some
// earlier ones would have left. The other documents stand in for live objects, as in [Render].
func DiffFrom(ctx context.Context, earlier []api.Document, opts api.DiffOptions) (*api.Plan, error) {
	return plan.BuildFrom(ctx, earlier, opts)
}

// History returns the revisions that the cluster keeps of the one chosen graph.
func History(ctx context.Context, config *rest.Config, opts api.Options) (*api.RevisionList, error) {
	return look(ctx, config, opts, kube.ReadOnly, cluster.History)
}

// DefinitionAt returns the one chosen graph at a revision, as an RGD that can be applied.
// It masks nothing, and so refuses one that may hold a secret unless [api.Options.ShowSecrets] is set.
func DefinitionAt(ctx context.Context, config *rest.Config, opts api.Options, revision int64) (*unstructured.Unstructured, error) {
	return look(ctx, config, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) (*unstructured.Unstructured, error) {
		return cluster.Restored(ctx, session, revision)
	})
}

// Tree says where each selected instance stands, and why. It only reads.
func Tree(ctx context.Context, config *rest.Config, opts api.Options) (*api.Forest, error) {
	return look(ctx, config, opts, kube.ReadOnly, tree.Build)
}

// Explain is [Tree] with the declared fields of each child or, with [api.Options.For], of the one on the way down.
func Explain(ctx context.Context, config *rest.Config, opts api.Options) (*api.Forest, error) {
	return look(ctx, config, opts, kube.ReadOnly, tree.Explain)
}

// Shapes returns the graphs in the documents, as a forest without instances. It makes no request.
func Shapes(ctx context.Context, opts api.Options) (*api.Forest, error) {
	return offline.Shapes(ctx, opts)
}

// Status sums up [Tree], and says whether kro runs. With no targets and no documents it takes every graph.
func Status(ctx context.Context, config *rest.Config, opts api.Options) (*api.Overview, error) {
	opts.AllGraphs = opts.AllGraphs || len(opts.Targets)+len(opts.Documents) == 0 && opts.For == ""
	return look(ctx, config, opts, kube.ReadOnly, tree.Overview)
}

// Inspect reads the one selected instance and its live objects. The evaluator makes no further request.
func Inspect(ctx context.Context, config *rest.Config, opts api.Options) (api.Evaluator, error) {
	return look(ctx, config, opts, kube.ReadOnly, cluster.Inspect)
}

// InspectFiles is [Inspect] over what [Render] makes of the documents. It makes no request.
func InspectFiles(ctx context.Context, opts api.Options) (api.Evaluator, error) {
	return offline.Inspect(ctx, opts)
}

// Objects returns what may complete a word for [api.Options.For]: each KIND/ before its slash, and each KIND/NAME after.
func Objects(ctx context.Context, config *rest.Config, opts api.Options, word string) ([]string, error) {
	opts.For = ""
	return look(ctx, config, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) ([]string, error) {
		return cluster.ObjectNames(ctx, session, word)
	})
}

// Graphs returns the definitions in the cluster.
func Graphs(ctx context.Context, config *rest.Config) ([]api.GraphName, error) {
	return look(ctx, config, api.Options{}, kube.ReadOnly, cluster.GraphNames)
}

// Instances returns the names of the selected live instances, sorted. It compiles nothing.
func Instances(ctx context.Context, config *rest.Config, opts api.Options) ([]string, error) {
	return look(ctx, config, opts, kube.ReadOnly, cluster.InstanceNames)
}

// Render returns the children of the instances in the documents, as their
// templates give them, without kro's labels. The other documents stand in for
// live objects. It makes no request and masks nothing.
func Render(ctx context.Context, opts api.Options) (*api.Rendering, error) {
	return offline.Render(ctx, opts)
}

// Check returns every mistake and warning in the documents, in order. It renders their instances,
// and says what a server would refuse of the children. It makes no request.
func Check(ctx context.Context, opts api.Options) (*api.Findings, error) {
	return offline.Validate(ctx, opts), ctx.Err()
}

// Test runs the GraphTests in the documents, each case on a cluster in memory. It makes no request.
// A run that would have no case and no mistake to report is an error.
func Test(ctx context.Context, opts api.TestOptions) (*api.TestReport, error) {
	return graphtest.Run(ctx, opts)
}

// TestFormat returns the JSON Schema of a GraphTest.
func TestFormat() *apiextensionsv1.JSONSchemaProps { return crd.JSONSchema(graphtest.Format()) }

// Describe returns the API of the one chosen graph, as the cluster serves it.
func Describe(ctx context.Context, config *rest.Config, opts api.Options) (*api.InstanceAPI, error) {
	return look(ctx, config, opts, kube.ReadOnly, func(ctx context.Context, session *cluster.Session) (*api.InstanceAPI, error) {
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

// KroVersions returns the releases of kro that [api.Options.KroVersion] can name, the oldest first.
func KroVersions() []string { return dialect.Names(dialect.All...) }

// look runs a command that does not follow the cluster.
func look[T any](ctx context.Context, config *rest.Config, opts api.Options, access kube.Access, command func(context.Context, *cluster.Session) (T, error)) (result T, err error) {
	session, err := cluster.Connect(config, opts, access, nil)
	if err != nil {
		return result, err
	}
	defer session.Close()
	if err := session.Trace(ctx); err != nil {
		return result, err
	}
	return command(ctx, session)
}
