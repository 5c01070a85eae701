package main_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A vault is a sandbox with vault.yaml rolled out.
type vault struct {
	*harness.Sandbox
	graph string
}

func newVault(t *testing.T, s *harness.Sandbox) vault {
	t.Helper()
	v := vault{s, harness.Fixture(t, "vault.yaml")}
	s.Apply(harness.Fixture(t, "gadget-crd.yaml"))
	v.rotate("a")
	s.Write("graph.yaml", v.graph)
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "vault.yaml", "--all-instances").KeepsSecrets()
	return v
}

// rotate changes the Secret that the graph reads, and the password in vault.yaml.
func (v vault) rotate(version string) {
	v.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: master}, stringData: {token: master-` + harness.Marker + version + `}}`)
	v.Write("vault.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Vault\nmetadata: {name: vault}\n"+
		"spec: {password: own-"+harness.Marker+version+", level: level-"+version+"}")
}

// edit saves the graph as edited.yaml, with each tagged line replaced, or dropped.
func (v vault) edit(lines map[string]string) {
	graph := v.graph
	for tag, line := range lines {
		graph = regexp.MustCompile(`(?m)^( *).* #`+tag+`$`).ReplaceAllString(graph, "${1}"+strings.ReplaceAll(line, "$", "$$"))
	}
	v.Write("edited.yaml", graph)
}

// look runs the commands that only read, and returns the plan as text.
func (v vault) look(selection ...string) harness.Result {
	v.T.Helper()
	var running []*harness.Process
	for _, command := range []string{
		"diff --explain --expand --show-foreign", "diff --explain --show-foreign -o json", "diff -o unified", "diff --local --expand -o markdown", "tree -o json",
	} {
		running = append(running, v.Start(slices.Concat(strings.Fields(command), selection)...))
	}
	for _, p := range running {
		if r := p.Wait().KeepsSecrets(); r.Code == 2 {
			v.T.Errorf("nothing was shown:\n%s", r)
		}
	}
	return running[0].Wait()
}

// roll reconciles, and checks the events and the instance's conditions.
func (v vault) roll(selection ...string) harness.Result {
	v.T.Helper()
	r := v.Run(slices.Concat([]string{"reconcile", "--once", "--prune"}, selection)...).KeepsSecrets()
	if conditions := v.Field("Vault/vault", ".status.conditions"); conditions == "" || harness.QuotesMarker(conditions) {
		v.T.Errorf("got the conditions %s after:\n%s", conditions, r)
	}
	return r
}

func TestSecretsStayMasked(t *testing.T) {
	t.Parallel()
	rotated := []string{"-f", "edited.yaml", "-f", "vault.yaml", "--all-instances"}

	t.Run("in a rotation", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, harness.NewSandbox(t))
		v.edit(nil)
		watch := v.Start("watch", "-f", "graph.yaml", "-o", "json")
		watch.AwaitEvent(api.EventReady, `/vault"`)
		v.rotate("b")
		watch.AwaitEvent(api.EventUpdate, `"node":"derived"`)
		v.look(rotated...).WantStdout(`spec.password: \(sensitive\)`, `data.loud: \(sensitive\)`, `ConfigMap/shelf`, `-> level-b`)
		if shown := v.Run(append([]string{"diff", "--show-secrets"}, rotated...)...); !harness.QuotesMarker(shown.Stdout) {
			t.Errorf("want the secrets on request:\n%s", shown)
		}
		v.roll(rotated...).WantCode(0).WantStdout(`Update +ConfigMap/shelf`)
		watch.Interrupt().KeepsSecrets()
	})

	t.Run("in drift", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, harness.NewSandbox(t))
		v.Kubectl("apply", "-f", v.Write("key.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: x"+harness.Marker+", extra: y"+harness.Marker+"}"))
		v.Patch("ConfigMap/derived", `data: {loud: z`+harness.Marker+`, file: null}`)
		v.Patch("ConfigMap/shelf", `data: {loud: null}`)
		v.Patch("Deployment/web", `
- {op: add, path: /spec/template/spec/containers/0/env/0, value: {name: EXTRA, value: x}}
- {op: replace, path: /spec/template/spec/containers/0/env/2/value, value: w`+harness.Marker+`}
- {op: remove, path: /spec/template/spec/containers/0/args/0}`)
		v.look("-f", "graph.yaml").WantStdout(`Secret/key`, `data.extra: \(sensitive\)`, `Deployment/web`)
		for _, format := range []string{"text", "mermaid", "dot"} {
			v.Exits(0, "tree", "-f", "graph.yaml", "-o", format).KeepsSecrets()
		}
		v.roll("-f", "graph.yaml", "-o", "json").WantCode(0)
	})

	for name, stored := range map[string]bool{"dropped or shifted by a file": false, "dropped or shifted by a draft": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.RGDCluster(t).Sandbox(t)
			if stored {
				s.Apply(harness.Fixture(t, "vault.yaml"))
			}
			v := newVault(t, s)
			v.edit(map[string]string{"dropped": "", "shifted": ""})
			v.rotate("b")
			v.look(rotated...).WantStdout(`data.spare: \(sensitive\) -> \(none\)`, `- ConfigMap/copy`, `spec.parts`)
			v.roll(rotated...).WantCode(0)
		})
	}

	t.Run("in errors", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, harness.NewSandbox(t))
		for _, lines := range []map[string]string{
			{"refused": "imagePullPolicy: ${schema.spec.password.upperAscii()}"},
			{"expression": "replicas: ${timestamp(string(master.data.token)).getHours()}"},
			{"ready": `readyWhen: ["${derived.data.loud == ''}"]`},
			{"status": "length: ${timestamp(derived.data.loud).getHours()}"},
		} {
			v.edit(lines)
			v.roll("-f", "edited.yaml").WantCode(1).WantStdout(`\(sensitive\)|could quote a secret|may contain a secret`)
			v.look("-f", "edited.yaml")
		}

		v.edit(map[string]string{"schema": `password: string | pattern="^$"`})
		v.look("-f", "edited.yaml").WantStdout(`invalidates .*spec.password`)
		v.Exits(1, "validate", "-f", "edited.yaml", "-f", "vault.yaml").KeepsSecrets()
		v.Write("vault.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Vault\nmetadata: {name: vault}\nspec: {password: ["+harness.Marker+"]}")
		for _, command := range []string{"diff", "reconcile --once"} {
			v.Run(append(strings.Fields(command), "-f", "graph.yaml", "-f", "vault.yaml")...).KeepsSecrets().WantStderr("password")
		}
	})
}
