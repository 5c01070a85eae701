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
		Short: "Evaluate CEL against an instance and its live objects",
		Long: `Evaluate CEL in an instance's scope: schema, and every node as it is live. The
${...} around an expression is optional. A string prints bare, and anything else as
YAML. What comes from a secret is masked. It only reads.

With no expression it is a console, with history and completion in a terminal, and
one expression a line from a pipe. With --offline it uses only the files, as render
does. GRAPH/INSTANCE is left out with --for, and where -f has just one instance.

Exit code: 0, 1 when an expression fails, 2 on bad usage or a fatal error.`,
		Example: `  # Try a readyWhen against the live Deployment
  kubectl rgd eval webapp/shop 'web.status.availableReplicas == web.spec.replicas'

  # Open a console on the instance that a Pod belongs to
  kubectl rgd eval --for pod/shop-7c9-x2k

  # Without a cluster
  kubectl rgd eval -f webapp.yaml -f shop.yaml --offline 'service.spec.selector'`,
	}
	e := &evalFlags{selection: a.addSelectionFlags(cmd, "text", "json")}
	e.addForFlag(cmd)
	cmd.Flags().BoolVar(&e.offline, "offline", false, "Use only the files, in which other documents stand in for live objects")
	e.addAdvancedFlags(cmd)
	for _, name := range []string{"all", "all-instances", "selector"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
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
		flagRule{e.offline && e.forObject != "", "--offline asks no cluster, so it cannot be combined with --for"},
		flagRule{target == nil && e.forObject == "" && !hasFiles, "eval needs an instance first, as GRAPH/INSTANCE or with --for" + hint},
		flagRule{len(expressions) == 0 && slices.Contains(e.files.Paths, "-"), "standard input holds the files, so give the expressions as arguments"},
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
