package plugin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// useKubeconfig hides the user's kubeconfig and any Pod that the test runs in.
func useKubeconfig(t *testing.T, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
}

func run(t *testing.T, stdin string, argv ...string) (code int, stdout, stderr string) {
	t.Helper()
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	return Run(t.Context(), argv, streams), out.String(), errOut.String()
}

func TestBadUsageIsOneLineAndExitTwo(t *testing.T) {
	useKubeconfig(t, "")
	for line, want := range map[string]string{
		"dif":                                    `unknown command "dif" for "kubectl rgd" Did you mean this? diff`,
		"diff --nope":                            "unknown flag: --nope; see 'kubectl rgd diff --help'",
		"diff -o yaml":                           "want one of text, json, markdown, unified",
		"diff --color=blue":                      "want one of auto, always, never",
		"diff --fail-on=delete,oops":             `invalid argument "oops" for --fail-on`,
		"diff --all webapp":                      "--all chooses every graph",
		"diff a/b/c":                             "is not GRAPH or GRAPH/INSTANCE",
		"diff a/":                                "is not GRAPH or GRAPH/INSTANCE",
		"diff app.yaml":                          "pass it as -f app.yaml",
		"diff -l a===b":                          "invalid selector",
		"diff --concurrency=0":                   "--concurrency must be at least 1",
		"diff --qps=-1":                          "--qps cannot be negative",
		"diff --cel-cost-limit=0":                "--cel-cost-limit must be at least 1",
		"diff":                                   "no kubeconfig",
		"tree --request-timeout=1s":              "no kubeconfig",
		"watch --apply --prune":                  "no kubeconfig",
		"watch --kubeconfig=missing":             "cannot read the kubeconfig",
		"watch --prune":                          "--prune needs --apply",
		"reconcile --wait":                       "--wait needs --once",
		"reconcile --timeout=1s":                 "--timeout needs --once",
		"reconcile --policy=periodic --resync=0": "--policy=periodic needs a --resync above 0",
		"reconcile --leader-elect-name=a":        "--leader-elect-name needs --leader-elect",
		"rollout webapp":                         "name what to roll out",
		"rollout -f a.yaml --to=2":               "-f and --to cannot be combined",
		"rollout --undo --keep":                  "cannot be combined",
		"rollout --to=0":                         "--to must be at least 1",
		"rollout --to=2 --once":                  "--once needs -f",
		"rollout --to=2 --waves=0":               "--waves takes counts of at least 1",
		"rollout --to=2 --waves=1,101%":          `got "101%"`,
		"rollout --to=2 --waves=":                "--waves takes counts of at least 1",
		"rollout --to=2 --waves=50%,10%":         "so the values must increase",
		"rollout --to=2 --first=a===b":           "invalid selector",
		"rollout --to=2 --soak=2m --timeout=1m":  "--timeout includes the soak",
		"rollout --to=2 --soak=1h":               "no kubeconfig",
		"render":                                 "render works on files",
		"validate -f missing.yaml":               "missing.yaml: cannot be read",
		"validate -f -":                          "<stdin>: nothing usable",
		"version now":                            `unknown command "now"`,
		"completion tcsh":                        "name one shell",
	} {
		code, stdout, stderr := run(t, "", strings.Fields("kubectl-rgd "+line)...)
		message, hint, _ := strings.Cut(stderr, "\n")
		if code != exitError || stdout != "" || !strings.Contains(message, want) || hint != "" && !strings.HasPrefix(hint, "    ") {
			t.Errorf("%s: exit %d, stdout %q, stderr %q, want %q", line, code, stdout, stderr, want)
		}
	}
}

func TestCommandsThatNeedNothing(t *testing.T) {
	useKubeconfig(t, "not: [a kubeconfig")
	for line, want := range map[string]string{
		"":                      "kubectl rgd [command]",
		"reconcile --help":      "kubectl rgd reconcile [GRAPH[/INSTANCE]]...",
		"version":               "kubectl-rgd " + buildVersion() + "\n",
		"--version":             "kubectl-rgd " + buildVersion() + "\n",
		"completion bash":       "__start_kubectl-rgd",
		"completion zsh":        "#compdef kubectl-rgd",
		"completion fish":       "complete -c kubectl-rgd",
		"completion powershell": "Register-ArgumentCompleter",
	} {
		if code, stdout, stderr := run(t, "", strings.Fields("kubectl-rgd "+line)...); code != exitOK || stderr != "" || !strings.Contains(stdout, want) {
			t.Errorf("%q: exit %d, stderr %q, stdout lacks %q", line, code, stderr, want)
		}
	}
}

func TestUnreadableInputAsJSON(t *testing.T) {
	code, stdout, stderr := run(t, "a:\n\tb: c\n", "kubectl-rgd", "validate", "-f", "-", "-o", "json")
	if code != exitError || stderr != "" || !strings.Contains(stdout, `"valid": false`) || !strings.Contains(stdout, `"line": 2`) {
		t.Errorf("exit %d, stdout %s, stderr %s", code, stdout, stderr)
	}
}

func TestCompletionUnderKubectlsName(t *testing.T) {
	useKubeconfig(t, "contexts: [{name: staging, context: {}}, {name: prod, context: {}}]")
	for line, want := range map[string]string{
		"diff -o ":                  "text json markdown unified :4",
		"tree --context st":         "staging :4",
		"diff --fail-on delete,fa":  "delete,fail :4",
		"reconcile --policy ":       "reactive periodic :4",
		"validate -f ":              "yaml yml json :8",
		"watch --context prod -n ":  ":4",
		"watch --context prod web/": ":4",
	} {
		_, stdout, _ := run(t, "", strings.Split("bin/kubectl_complete-rgd "+line, " ")...)
		if got := strings.Join(strings.Fields(stdout), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func exitOf(err error) int {
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFindings):
		return exitFindings
	}
	return exitError
}

func TestRunVerdict(t *testing.T) {
	signal := errors.New("signal")
	for i, c := range []struct {
		once    bool
		summary api.Summary
		stopped error
		want    int
	}{
		{true, api.Summary{Ready: 1, Suspended: 1, Gone: 1}, nil, exitOK},
		{true, api.Summary{Waiting: 1}, nil, exitFindings},
		{true, api.Summary{Failed: 1}, nil, exitFindings},
		{true, api.Summary{TimedOut: true}, nil, exitFindings},
		{true, api.Summary{}, signal, exitFindings},
		{true, api.Summary{Waiting: 1}, errOutputClosed, exitFindings},
		{true, api.Summary{Ready: 1, CutShort: true}, errOutputClosed, exitFindings},
		{true, api.Summary{Ready: 1}, errOutputClosed, exitOK},
		{true, api.Summary{Degraded: 1}, nil, exitOK},
		{false, api.Summary{Failed: 1}, signal, exitOK},
	} {
		l := runCommand{selection: &selection{inputFlags: &inputFlags{app: newApp(genericiooptions.NewTestIOStreamsDiscard())}}, run: api.RunOptions{Once: c.once}}
		if got := exitOf(l.verdict(c.summary, c.stopped)); got != c.want {
			t.Errorf("case %d: exit %d, want %d", i, got, c.want)
		}
	}
}
