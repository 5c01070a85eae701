package main_test

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// marker is part of every secret in these tests, and survives what vault.yaml computes.
const marker = "hunter2marker"

// quotesMarker finds it in any letter case, and in base64 at any alignment.
func quotesMarker(text string) bool {
	if strings.Contains(strings.ToLower(text), marker) {
		return true
	}
	for skip := range 3 {
		for _, spelling := range []string{marker, strings.ToUpper(marker)} {
			if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(spelling[skip:skip+9]))) {
				return true
			}
		}
	}
	return false
}

// A vault is a sandbox with vault.yaml rolled out.
type vault struct {
	*sandbox
	graph string
}

func newVault(t *testing.T, s *sandbox) vault {
	t.Helper()
	v := vault{s, planFixture(t, "vault.yaml")}
	s.apply(planFixture(t, "gadget-crd.yaml"))
	v.rotate("a")
	s.write("graph.yaml", v.graph)
	v.quiet(s.exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "vault.yaml", "--all-instances"))
	return v
}

// rotate changes the Secret that the graph reads, and the password in vault.yaml.
func (v vault) rotate(version string) {
	v.apply(`{apiVersion: v1, kind: Secret, metadata: {name: master}, stringData: {token: master-` + marker + version + `}}`)
	v.write("vault.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Vault\nmetadata: {name: vault}\n"+
		"spec: {password: own-"+marker+version+", level: level-"+version+"}")
}

// edit saves the graph as edited.yaml, with each tagged line replaced, or dropped.
func (v vault) edit(lines map[string]string) {
	graph := v.graph
	for tag, line := range lines {
		graph = regexp.MustCompile(`(?m)^( *).* #`+tag+`$`).ReplaceAllString(graph, "${1}"+strings.ReplaceAll(line, "$", "$$"))
	}
	v.write("edited.yaml", graph)
}

func (v vault) quiet(r result) result {
	v.t.Helper()
	if quotesMarker(r.stdout + r.stderr) {
		v.t.Errorf("a secret shows:\n%s", r)
	}
	return r
}

// look runs the commands that only read, and returns the plan as text.
func (v vault) look(selection ...string) result {
	v.t.Helper()
	var running []*process
	for _, command := range []string{
		"diff --explain --expand --show-foreign", "diff --explain --show-foreign -o json", "diff -o unified", "diff --local --expand -o markdown", "tree -o json",
	} {
		running = append(running, v.start(slices.Concat(strings.Fields(command), selection)...))
	}
	for _, p := range running {
		if r := v.quiet(p.wait()); r.code == 2 {
			v.t.Errorf("nothing was shown:\n%s", r)
		}
	}
	return running[0].wait()
}

// roll reconciles, and checks the events and the instance's conditions.
func (v vault) roll(selection ...string) result {
	v.t.Helper()
	r := v.quiet(v.run(slices.Concat([]string{"reconcile", "--once", "--prune"}, selection)...))
	if conditions := v.field("Vault/vault", ".status.conditions"); conditions == "" || quotesMarker(conditions) {
		v.t.Errorf("got the conditions %s after:\n%s", conditions, r)
	}
	return r
}

func TestSecretsStayMasked(t *testing.T) {
	t.Parallel()
	rotated := []string{"-f", "edited.yaml", "-f", "vault.yaml", "--all-instances"}

	t.Run("in a rotation", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, newSandbox(t))
		v.edit(nil)
		watch := v.start("watch", "-f", "graph.yaml", "-o", "json")
		watch.awaitEvent(reconcile.EventReady, `/vault"`)
		v.rotate("b")
		watch.awaitEvent(reconcile.EventUpdate, `"node":"derived"`)
		v.look(rotated...).wantStdout(`spec.password: \(sensitive\)`, `data.loud: \(sensitive\)`, `ConfigMap/shelf`, `-> level-b`)
		if shown := v.run(append([]string{"diff", "--show-secrets"}, rotated...)...); !quotesMarker(shown.stdout) {
			t.Errorf("want the secrets on request:\n%s", shown)
		}
		v.roll(rotated...).wantCode(0).wantStdout(`Update +ConfigMap/shelf`)
		v.quiet(watch.interrupt())
	})

	t.Run("in drift", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, newSandbox(t))
		v.kubectl("apply", "-f", v.write("key.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: x"+marker+", extra: y"+marker+"}"))
		v.patch("ConfigMap/derived", `data: {loud: z`+marker+`, file: null}`)
		v.patch("ConfigMap/shelf", `data: {loud: null}`)
		v.patch("Deployment/web", `
- {op: add, path: /spec/template/spec/containers/0/env/0, value: {name: EXTRA, value: x}}
- {op: replace, path: /spec/template/spec/containers/0/env/2/value, value: w`+marker+`}
- {op: remove, path: /spec/template/spec/containers/0/args/0}`)
		v.look("-f", "graph.yaml").wantStdout(`Secret/key`, `data.extra: \(sensitive\)`, `Deployment/web`)
		for _, format := range []string{"text", "mermaid", "dot"} {
			v.quiet(v.exits(0, "tree", "-f", "graph.yaml", "-o", format))
		}
		v.roll("-f", "graph.yaml", "-o", "json").wantCode(0)
	})

	for name, stored := range map[string]bool{"dropped or shifted by a file": false, "dropped or shifted by a draft": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rgdCluster(t).sandbox(t)
			if stored {
				s.apply(planFixture(t, "vault.yaml"))
			}
			v := newVault(t, s)
			v.edit(map[string]string{"dropped": "", "shifted": ""})
			v.rotate("b")
			v.look(rotated...).wantStdout(`data.spare: \(sensitive\) -> \(none\)`, `- ConfigMap/copy`, `spec.parts`)
			v.roll(rotated...).wantCode(0)
		})
	}

	t.Run("in errors", func(t *testing.T) {
		t.Parallel()
		v := newVault(t, newSandbox(t))
		for _, lines := range []map[string]string{
			{"refused": "imagePullPolicy: ${schema.spec.password.upperAscii()}"},
			{"expression": "replicas: ${timestamp(string(master.data.token)).getHours()}"},
			{"ready": `readyWhen: ["${derived.data.loud == ''}"]`},
			{"status": "length: ${timestamp(derived.data.loud).getHours()}"},
		} {
			v.edit(lines)
			v.roll("-f", "edited.yaml").wantCode(1).wantStdout(`\(sensitive\)|could quote a secret`)
			v.look("-f", "edited.yaml")
		}

		v.edit(map[string]string{"schema": `password: string | pattern="^$"`})
		v.look("-f", "edited.yaml").wantStdout(`invalidates .*spec.password`)
		v.quiet(v.exits(1, "validate", "-f", "edited.yaml", "-f", "vault.yaml"))
		v.write("vault.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Vault\nmetadata: {name: vault}\nspec: {password: ["+marker+"]}")
		for _, command := range []string{"diff", "reconcile --once"} {
			v.quiet(v.run(append(strings.Fields(command), "-f", "graph.yaml", "-f", "vault.yaml")...)).wantStderr("password")
		}
	})
}
