package plugin

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
)

// highestSafeVerbosity is the last level at which client-go logs no bodies.
const highestSafeVerbosity = 7

const noTimeout = 100 * 365 * 24 * time.Hour

// These errors mean that no cluster is configured at all, as opposed to a configured cluster that cannot be found.
var (
	errNoKubeconfig = errors.New("no kubeconfig: set KUBECONFIG or pass --kubeconfig (render, validate, eval --offline and diff --from need no cluster)")
	errNoContext    = errors.New("the kubeconfig has no current context: pass --context, or run kubectl config use-context")
)

// restConfig builds the client configuration from the kubeconfig and the connection flags. A qps of zero means no rate limit.
func (a *app) restConfig(qps float32) (*rest.Config, error) {
	config, err := resolveConfig(a.kube, rest.InClusterConfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "kubectl-rgd/" + buildVersion()
	config.WarningHandler = &serverWarnings{console: a.console}
	if a.timeoutFlag.Changed && config.Timeout == 0 { // in a rest.Config, zero would select our default
		config.Timeout = noTimeout
	}
	config.QPS = -1
	if qps > 0 {
		config.QPS, config.Burst = qps, int(math.Ceil(min(float64(qps), math.MaxInt32)))
	}
	return config, nil
}

// contextName returns the kubeconfig context in use, or "" if --server or --cluster overrides it.
func (a *app) contextName() string {
	if *a.kube.APIServer != "" || *a.kube.ClusterName != "" {
		return ""
	}
	kubeconfig, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // empty on error
	return cmp.Or(*a.kube.Context, kubeconfig.CurrentContext)
}

// resolveConfig loads the configuration as kubectl does, with two differences. It never falls back to localhost:8080, and in a Pod a
// flag such as --request-timeout or --as adds to the in-cluster configuration instead of disabling it.
func resolveConfig(flags *genericclioptions.ConfigFlags, inCluster func() (*rest.Config, error)) (*rest.Config, error) {
	kubeconfig, err := flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	missing := missingServer(flags, kubeconfig)
	if missing == nil {
		return flags.ToRESTConfig()
	}
	if *flags.Context != "" || *flags.ClusterName != "" || kubeconfig.CurrentContext != "" {
		return nil, missing
	}
	pod, err := inCluster()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, missing
	}
	if err != nil {
		return nil, fmt.Errorf("no kubeconfig, and the Pod's service account cannot be used: %w", err)
	}
	return inClusterConfig(flags, pod)
}

func inClusterConfig(flags *genericclioptions.ConfigFlags, pod *rest.Config) (*rest.Config, error) {
	*flags.APIServer = pod.Host
	if !*flags.Insecure {
		*flags.CAFile = cmp.Or(*flags.CAFile, pod.CAFile)
	}
	config, err := flags.ToRESTConfig()
	if err == nil && *flags.BearerToken == "" && *flags.CertFile == "" && *flags.AuthInfoName == "" {
		config.BearerToken, config.BearerTokenFile = pod.BearerToken, pod.BearerTokenFile
	}
	return config, err
}

// missingServer returns nil if the kubeconfig or the flags name a server, and otherwise an error that says what is missing.
func missingServer(flags *genericclioptions.ConfigFlags, kubeconfig clientcmdapi.Config) error {
	if *flags.APIServer != "" {
		return nil
	}
	contextName, clusterName := cmp.Or(*flags.Context, kubeconfig.CurrentContext), *flags.ClusterName
	context := kubeconfig.Contexts[contextName]
	if context != nil {
		clusterName = cmp.Or(clusterName, context.Cluster)
	}
	switch cluster := kubeconfig.Clusters[clusterName]; {
	case cluster != nil && cluster.Server != "":
		return nil
	case len(kubeconfig.Contexts)+len(kubeconfig.Clusters) == 0:
		return errNoKubeconfig
	case contextName == "" && clusterName == "":
		return errNoContext
	case contextName != "" && context == nil:
		return fmt.Errorf("context %q does not exist in the kubeconfig", contextName)
	}
	return fmt.Errorf("the kubeconfig has no server for cluster %q", clusterName)
}

// klog's lines would break the table, so it is silent unless -v asks for them.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// setUpLog applies -v. It changes klog for the whole process.
func (a *app) setUpLog(showSecrets bool) error {
	level := a.verbosity
	if level <= 0 {
		return nil
	}
	if level > highestSafeVerbosity && !showSecrets {
		level = highestSafeVerbosity
		a.console.warnText(fmt.Sprintf("logging at -v=%d: higher levels print Secrets, so they need --show-secrets", level))
	}
	klog.ClearLogger()
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	return flags.Set("v", strconv.Itoa(level))
}

// clusterName names the cluster for a summary, as in "context prod".
func (a *app) clusterName(config *rest.Config) string {
	if name := a.contextName(); name != "" {
		return "context " + name
	}
	return "the cluster at " + config.Host
}
