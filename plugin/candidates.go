package plugin

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// completionTimeout is the longest that a press of Tab waits for the cluster.
const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, f cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, f); err != nil {
		panic(err) // the flag does not exist
	}
}

// matchingCompletions returns the sorted candidates that start with word, except those that contain unprintable characters.
func matchingCompletions(candidates []string, word string) ([]string, cobra.ShellCompDirective) {
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return !strings.HasPrefix(c, word) || c != view.Escape(c) })
	slices.Sort(candidates)
	return slices.Compact(candidates), cobra.ShellCompDirectiveNoFileComp
}

// queryWithTimeout returns the result of a query, or nil if it takes longer than completionTimeout. It does not wait for a slow
// query to return, because a credential plugin ignores the context.
func queryWithTimeout(ctx context.Context, query func(context.Context) []string) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	found := make(chan []string, 1)
	go func() { found <- query(ctx) }()
	return awaitResult(ctx, found, func() (time.Duration, []string) { return 0, nil })
}

// completeList completes the last word of a comma-separated list.
func completeList(words []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var candidates []string
		for _, word := range words {
			candidates = append(candidates, typed[:strings.LastIndex(typed, ",")+1]+word)
		}
		return matchingCompletions(candidates, typed)
	}
}

func (a *app) completeConnectionFlags(root *cobra.Command) {
	fromKubeconfig := func(flag string, names func(clientcmdapi.Config) []string) {
		completeFlag(root, flag, func(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
			kubeconfig, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // empty on error
			return matchingCompletions(names(kubeconfig), word)
		})
	}
	fromKubeconfig("context", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.Contexts)) })
	fromKubeconfig("cluster", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.Clusters)) })
	fromKubeconfig("user", func(c clientcmdapi.Config) []string { return slices.Collect(maps.Keys(c.AuthInfos)) })
	completeFlag(root, "namespace", func(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		return matchingCompletions(queryWithTimeout(cmd.Context(), a.namespaces), word)
	})
}

func (a *app) namespaces(ctx context.Context) []string {
	config, err := a.restConfig(0)
	if err != nil || a.setUpLog(false) != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names
}

func (s *selection) completeTargets(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	return matchingCompletions(queryWithTimeout(cmd.Context(), func(ctx context.Context) []string {
		config, options, err := s.connect(nil)
		if err != nil {
			return nil
		}
		graph, _, hasInstance := strings.Cut(word, "/")
		if !hasInstance {
			return graphNames(ctx, config, word)
		}
		s.prepareForCompletion()
		options.Documents, _ = s.read(ctx) // if the files cannot be read, the cluster's RGD is used
		options.Targets, options.Warn = []api.Target{{Graph: graph}}, nil
		names, _ := reconcile.Instances(ctx, config, options)
		for i, name := range names {
			names[i] = graph + "/" + name
		}
		return names
	}), word)
}

// prepareForCompletion turns off warnings and drops "-" from -f, because during completion standard input is the user's terminal.
func (s *selection) prepareForCompletion() {
	s.files.Paths, s.files.Warn = slices.DeleteFunc(s.files.Paths, func(path string) bool { return path == "-" }), nil
}

func (s *selection) completeObjects(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	candidates, directive := matchingCompletions(queryWithTimeout(cmd.Context(), func(ctx context.Context) []string {
		s.forObject = ""
		config, options, err := s.connect(nil)
		if err != nil {
			return nil
		}
		options.Warn = nil
		names, _ := reconcile.Objects(ctx, config, options, word)
		return names
	}), word)
	if !strings.Contains(word, "/") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return candidates, directive
}

func (a *app) completeGraph(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	return matchingCompletions(queryWithTimeout(cmd.Context(), func(ctx context.Context) []string {
		config, _, err := a.connectToGraph(nil, false)
		if err != nil || len(args) > 0 {
			return nil
		}
		return graphNames(ctx, config, word)
	}), word)
}

func (a *app) completeRevisions(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	return matchingCompletions(queryWithTimeout(cmd.Context(), func(ctx context.Context) (numbers []string) {
		config, options, err := a.connectToGraph(args, false)
		if err != nil {
			return nil
		}
		options.Warn = nil
		history, err := reconcile.History(ctx, config, options)
		if err != nil {
			return nil
		}
		for _, revision := range history.Revisions {
			numbers = append(numbers, strconv.FormatInt(revision.Number, 10))
		}
		return numbers
	}), word)
}

// graphNames returns a completion for each graph that matches word: its name, or else its kind or plural.
func graphNames(ctx context.Context, config *rest.Config, word string) []string {
	graphs, _ := reconcile.Graphs(ctx, config)
	var names []string
	for _, g := range graphs {
		aliases := []string{g.Name, strings.ToLower(g.Kind), g.Kind, g.Plural}
		if i := slices.IndexFunc(aliases, func(alias string) bool { return strings.HasPrefix(alias, word) }); i >= 0 {
			names = append(names, aliases[i])
		}
	}
	return names
}
