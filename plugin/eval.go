package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type evalFlags struct {
	*selection
	offline bool
}

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval GRAPH/INSTANCE [EXPRESSION]...",
		Short: "Evaluate a CEL expression against a live instance",
		Long: `Evaluate CEL expressions as if they were in the RGD: "schema" is the instance,
and each resource ID is the live object. The ${...} around an expression is
optional. Strings are printed as they are, and other values as YAML. Values that
come from a Secret are masked. The command only reads from the cluster.

Without an expression, eval opens a prompt with history and Tab completion. If
stdin is a pipe, it evaluates one expression per line.

You can leave out GRAPH/INSTANCE if you use --for, or if the files that you pass
with -f contain exactly one instance.

Exit codes:
  0  Every expression was evaluated, even if its value is false.
  1  An expression failed.
  2  Bad usage or another error.`,
		Example: `  # Try a readyWhen expression against the live Deployment
  kubectl rgd eval webapp/shop 'web.status.readyReplicas == web.spec.replicas'

  # Open a prompt for the instance that a Pod belongs to
  kubectl rgd eval --for pod/shop-7c9-x2k

  # Evaluate an expression without a cluster
  kubectl rgd eval -f webapp.yaml -f shop.yaml --offline 'service.spec.selector'`,
	}
	e := &evalFlags{selection: a.addSelectionFlags(cmd, "text", "json")}
	e.addForFlag(cmd)
	cmd.Flags().BoolVar(&e.offline, "offline", false, "Use only the files, and no cluster. Other manifests in the files are treated as live objects")
	e.addAdvancedFlags(cmd)
	hideFlags(cmd, "all", "all-instances", "selector")
	cmd.ValidArgsFunction = e.complete
	cmd.RunE = e.execute
	return cmd
}

var looksLikeTarget = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*/[a-z0-9][a-z0-9.-]*$`)

// split returns the target, if the arguments begin with one, and the expressions.
func (e *evalFlags) split(args []string) (target, expressions []string) {
	if len(args) > 0 && e.forObject == "" && looksLikeTarget.MatchString(args[0]) {
		return args[:1], args[1:]
	}
	return nil, args
}

// inspector returns a function that builds an evaluator for the instance. Each call reads the live objects again, unless --offline.
func (e *evalFlags) inspector(ctx context.Context, target []string) (func(context.Context) (api.Evaluator, error), error) {
	if e.offline {
		options, err := e.selectionOptions(target)
		if err == nil {
			options.Documents, err = e.read(ctx)
		}
		return func(ctx context.Context) (api.Evaluator, error) { return reconcile.InspectFiles(ctx, options) }, err
	}
	config, options, err := e.resolve(ctx, target)
	options.AllInstances = options.AllInstances || target != nil
	return func(ctx context.Context) (api.Evaluator, error) { return reconcile.Inspect(ctx, config, options) }, err
}

func (e *evalFlags) execute(cmd *cobra.Command, args []string) error {
	ctx, hasFiles := cmd.Context(), e.files.IsGiven()
	target, expressions := e.split(args)
	hint := ""
	if len(args) > 1 && looksLikeTarget.MatchString(args[0]+"/"+args[1]) && !strings.Contains(args[1], ".") {
		hint = fmt.Sprintf("; did you mean %s/%s?", args[0], args[1])
	}
	err := checkRules(
		flagRule{e.offline && !hasFiles, "--offline works on files: pass -f FILE, -f DIR or -f -"},
		flagRule{e.offline && e.forObject != "", "--offline does not contact a cluster, so it cannot be combined with --for"},
		flagRule{target == nil && e.forObject == "" && !hasFiles, "eval needs an instance first, as GRAPH/INSTANCE or with --for" + hint},
		flagRule{len(expressions) == 0 && slices.Contains(e.files.Paths, "-"), "-f - already reads standard input, so give the expressions as arguments"},
	)
	if err != nil {
		return err
	}
	inspect, err := e.inspector(ctx, target)
	if err != nil {
		return err
	}
	evaluator, err := inspect(ctx)
	if err != nil {
		return err
	}
	if e.forObject != "" {
		e.app.console.note(view.ReachedBy(evaluator.OwnerPath()))
	}
	if len(expressions) == 0 {
		return (&prompt{flags: e, inspect: inspect, evaluator: evaluator, readAt: time.Now()}).run(ctx)
	}
	failed := false
	for i, expression := range expressions {
		label := ""
		if len(expressions) > 1 {
			label = expression
		}
		ok, err := e.evalAndPrint(ctx, evaluator, expression, label, e.app.streams.Out)
		failed = failed || !ok
		if err != nil && (!isClosedPipe(err) || i < len(expressions)-1) { // the remaining expressions might fail
			return err
		}
	}
	return commandResult(nil, failed)
}

// evalAndPrint prints the value of an expression. If evaluation fails, it prints the error to the console, after the label if there
// is one, and ok is false. It returns an error only if it was cancelled or could not write.
func (e *evalFlags) evalAndPrint(ctx context.Context, evaluator api.Evaluator, expression, label string, out io.Writer) (ok bool, err error) {
	value, err := evaluator.Eval(ctx, expression)
	switch {
	case errors.Is(err, context.Canceled):
		return false, err
	case err != nil:
		e.app.console.fail(strings.TrimPrefix(view.ClipExpression(label)+": "+err.Error(), ": "))
		return false, nil
	case e.output.value == "json":
		return true, view.JSON(out, value)
	}
	return true, view.Value(out, value)
}

func (e *evalFlags) complete(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	target, _ := e.split(args)
	if target == nil && e.forObject == "" && !e.offline {
		candidates, directive := e.completeTargets(cmd, args, word)
		if !strings.Contains(word, "/") {
			for i := range candidates {
				candidates[i] += "/"
			}
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return candidates, directive
	}
	candidates, directive := matchingCompletions(queryWithTimeout(cmd.Context(), func(ctx context.Context) []string {
		e.prepareForCompletion()
		inspect, err := e.inspector(ctx, target)
		if err != nil {
			return nil
		}
		evaluator, err := inspect(ctx)
		if err != nil {
			return nil
		}
		return completions(ctx, evaluator, word)
	}), word)
	return candidates, directive | cobra.ShellCompDirectiveNoSpace
}
