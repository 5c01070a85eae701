package plugin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// selectionUsage follows the name of each command that selects instances.
const selectionUsage = " [GRAPH[/INSTANCE]]... [-f FILE]..."

// A selection holds the flags of the commands that talk to a cluster.
type selection struct {
	*inputFlags
	allGraphs, allInstances, allNamespaces bool
	output                                 *enumFlag
	selector, forObject                    string
	concurrency                            int
	qps                                    float32
	kroUser                                api.Subject
}

func (a *app) addSelectionFlags(cmd *cobra.Command, formats ...string) *selection {
	s := &selection{inputFlags: a.addInputFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&s.allGraphs, "all", false, "Use every RGD in the cluster")
	flags.BoolVar(&s.allInstances, "all-instances", false, "Select the instances in the cluster too, when -f contains instances")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Select instances in all namespaces")
	flags.StringVarP(&s.selector, "selector", "l", "", "Select instances by label, such as tier=web,env!=test")
	s.output = outputFlag(cmd, formats...)
	cmd.ValidArgsFunction = s.completeTargets
	return s
}

func (s *selection) addForFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.forObject, "for", "", "Select the instance that manages the object `KIND/NAME`, or the instances that refer to it, such as pod/shop-7c9-x2k or deploy/shop")
	completeFlag(cmd, "for", s.completeObjects)
}

func (s *selection) addKroUserFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.kroUser.User, "kro-user", "", "User that kro runs as, for checking its permissions (default: the service account of the Pod that holds kro's Lease)")
	flags.StringSliceVar(&s.kroUser.Groups, "kro-group", nil, "Group that --kro-user belongs to; can be repeated")
}

func (s *selection) addAdvancedFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&s.concurrency, "concurrency", api.DefaultConcurrency, "Maximum number of concurrent requests, not counting watches")
	flags.Float32Var(&s.qps, "qps", 0, "Maximum number of requests per second (default: no limit)")
	listUnder(tuningHeading, flags, "concurrency", "qps")
	s.inputFlags.addAdvancedFlags(cmd)
}

// connect builds the client configuration and the options. It sends no request and does not read the files of -f.
func (s *selection) connect(args []string) (*rest.Config, api.Options, error) {
	options, err := s.selectionOptions(args)
	if err != nil {
		return nil, options, err
	}
	config, err := s.app.restConfig(s.qps)
	if err != nil {
		return nil, options, err
	}
	options.Namespace, options.EnforceNamespace, err = s.app.kube.ToRawKubeConfigLoader().Namespace()
	options.EnforceNamespace = options.EnforceNamespace && !s.allNamespaces
	return config, options, err
}

// resolve calls connect, and then reads the files of -f into the options.
func (s *selection) resolve(ctx context.Context, args []string) (*rest.Config, api.Options, error) {
	config, options, err := s.connect(args)
	if err == nil {
		options.Documents, err = s.read(ctx)
	}
	return config, options, err
}

func (s *selection) selectionOptions(args []string) (api.Options, error) {
	options, err := s.options(args)
	if err != nil {
		return options, err
	}
	options.AllGraphs, options.AllInstances, options.AllNamespaces = s.allGraphs, s.allInstances, s.allNamespaces
	s.files.RelativeNames = s.output.value != "json"
	options.Concurrency, options.For, options.KroUser = s.concurrency, s.forObject, s.kroUser
	if options.Selector, err = parseSelector(s.selector); err != nil {
		return options, err
	}
	kind, name, _ := strings.Cut(s.forObject, "/")
	return options, checkRules(
		flagRule{s.allGraphs && len(args) > 0, "--all chooses every graph, so it cannot be combined with GRAPH"},
		flagRule{s.forObject != "" && (s.allGraphs || s.allInstances || s.selector != "" || strings.Contains(strings.Join(args, " "), "/")),
			"--for selects the instance, so it cannot be combined with GRAPH/INSTANCE, -l, --all or --all-instances"},
		flagRule{s.forObject != "" && (kind == "" || name == "" || strings.Contains(name, "/")), "--for takes KIND/NAME, as in pod/shop-7c9-x2k; give a namespace with -n"},
		flagRule{len(s.kroUser.Groups) > 0 && s.kroUser.User == "", "--kro-group needs --kro-user"},
		flagRule{s.concurrency < 1, "--concurrency must be at least 1"},
		flagRule{s.qps < 0, "--qps cannot be negative"},
	)
}

// parseSelector reads the label selector of a flag. It returns nil if the flag is empty.
func parseSelector(text string) (labels.Selector, error) {
	if text == "" {
		return nil, nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("invalid selector %q: %w", text, err)
	}
	return selector, nil
}
