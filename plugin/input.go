package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/load"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// inputFlags are the flags of every command that reads definitions.
type inputFlags struct {
	app         *app
	files       load.Input
	limits      api.Limits
	showSecrets bool
}

func (a *app) addInputFlags(cmd *cobra.Command) *inputFlags {
	in := &inputFlags{app: a, files: load.Input{Stdin: a.streams.In, Warn: a.console.warn, OnKustomization: load.Advise}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVarP(&in.files.Paths, "filename", "f", nil, "Read RGDs, instances and CRDs from this `FILE` or directory, or from stdin with -; can be repeated")
	flags.BoolVarP(&in.files.Recursive, "recursive", "R", false, "Also read the subdirectories of -f")
	flags.StringSliceVarP(&in.files.Kustomizations, "kustomize", "k", nil, "Build the kustomization in `DIR`, and use the result like -f; can be repeated")
	in.addExcludeFlag(cmd)
	completeFlag(cmd, "filename", completeManifests)
	completeFlag(cmd, "kustomize", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	return in
}

func (in *inputFlags) addExcludeFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&in.files.Exclude, "exclude", nil, "Skip files and directories that match `PATTERN`, such as 'charts' or 'apps/**/*.draft.yaml'; can be repeated")
}

var completeManifests = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)

// addAdvancedFlags must be called last, because help lists flags in the order in which they were added.
func (in *inputFlags) addAdvancedFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&in.showSecrets, "show-secrets", false, "Do not mask the data of Secrets, or values that are copied into or out of them")
	flags.Uint64Var(&in.limits.Cost, "cel-cost-limit", api.DefaultCostLimit, "Maximum CEL cost of evaluating one expression")
	flags.IntVar(&in.limits.Collection, "collection-limit", api.DefaultCollectionLimit, "Maximum number of items in one forEach collection")
	flags.IntVar(&in.files.LimitMiB, "input-limit", load.DefaultLimitMiB, "Maximum total size of the input files in MiB, with YAML aliases expanded")
	listUnder(tuningHeading, flags, "cel-cost-limit", "collection-limit", "input-limit")
}

// options validates the flags and arguments, and converts them to options. It reads neither files nor the kubeconfig.
func (in *inputFlags) options(args []string) (api.Options, error) {
	targets, err := parseTargets(args)
	if err != nil {
		return api.Options{}, err
	}
	for _, pattern := range in.files.Exclude {
		if pattern == "" || !doublestar.ValidatePathPattern(pattern) {
			return api.Options{}, fmt.Errorf("invalid --exclude pattern %q", pattern)
		}
	}
	err = checkRules(
		flagRule{in.limits.Cost == 0, "--cel-cost-limit must be at least 1"},
		flagRule{in.limits.Collection < 1, "--collection-limit must be at least 1"},
		flagRule{in.files.LimitMiB < 1, "--input-limit must be at least 1"},
	)
	if err != nil {
		return api.Options{}, err
	}
	return api.Options{
		Targets:          targets,
		Namespace:        *in.app.kube.Namespace,
		EnforceNamespace: *in.app.kube.Namespace != "",
		KroVersion:       in.app.kroVersion.value,
		Limits:           in.limits,
		ShowSecrets:      in.showSecrets,
		Warn:             in.app.console.warn,
	}, in.app.setUpLog(in.showSecrets)
}

// offline returns the options, with the files read, for a command that needs files and no cluster.
func (in *inputFlags) offline(cmd *cobra.Command, args []string) (api.Options, error) {
	if err := in.needFiles(cmd); err != nil {
		return api.Options{}, err
	}
	options, err := in.options(args)
	if err == nil {
		options.Documents, err = in.read(cmd.Context())
	}
	return options, err
}

func (in *inputFlags) needFiles(cmd *cobra.Command) error {
	return checkRules(flagRule{!in.files.IsGiven(), cmd.Name() + " works on files: pass -f FILE, -f DIR, -f - or -k DIR"})
}

// read returns the documents of -f and -k, or nil if neither was given.
func (in *inputFlags) read(ctx context.Context) ([]api.Document, error) {
	if !in.files.IsGiven() {
		return nil, nil
	}
	return in.files.Read(ctx)
}

func parseTargets(args []string) ([]api.Target, error) {
	var targets []api.Target
	for _, arg := range args {
		graph, instance, hasInstance := strings.Cut(arg, "/")
		switch {
		case strings.HasSuffix(arg, ".yaml") || strings.HasSuffix(arg, ".yml"):
			return nil, fmt.Errorf("%q looks like a file: pass it as -f %s", arg, arg)
		case graph == "" || hasInstance && instance == "" || strings.Contains(instance, "/"):
			return nil, fmt.Errorf("%q is not GRAPH or GRAPH/INSTANCE; give a namespace with -n, and a file with -f", arg)
		}
		targets = append(targets, api.Target{Graph: graph, Instance: instance})
	}
	return targets, nil
}

// A flagRule is a constraint on the flags, with the error message to show if it is broken.
type flagRule struct {
	broken  bool
	message string
}

func checkRules(rules ...flagRule) error {
	for _, r := range rules {
		if r.broken {
			return errors.New(r.message)
		}
	}
	return nil
}
