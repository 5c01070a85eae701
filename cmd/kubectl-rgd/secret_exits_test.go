package main_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestWhatTheServerSaysIsMasked(t *testing.T) {
	t.Parallel()
	v := harness.KitSandbox(t, harness.Locker)
	var quoted, denied atomic.Pointer[string]
	quoted.Store(new("own-" + harness.Marker))
	denied.Store(new("nothing"))
	v = v.Intercepted(func(x cluster.Exchange) {
		complaint := fmt.Sprintf("the password %s is weak", *quoted.Load())
		switch {
		case !x.IsWrite():
		case strings.HasPrefix(x.Method+" "+path.Base(x.URL.Path), *denied.Load()):
			x.Refuse(http.StatusForbidden, `admission webhook "audit.example.com" denied the request: `+complaint)
			return
		default:
			x.Client.Header().Add("Warning", fmt.Sprintf("299 - %q", complaint))
		}
		x.Forward()
	})
	const masked = `the password \(sensitive\) is weak`
	run := func(command ...string) harness.Result {
		t.Helper()
		r := v.Run(append(command, "-f", "graph.yaml")...).KeepsSecrets()
		if status := v.Field("Kit/a", ".status"); harness.QuotesMarker(status) {
			t.Errorf("a secret is stored in %s", status)
		}
		return r
	}

	v.Write("a.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Kit\nmetadata: {name: a}\nspec: {text: own-"+harness.Marker+"}")
	run("diff", "-f", "a.yaml").WantStderr(masked)
	run("reconcile", "--once", "-f", "a.yaml").WantStderr(masked)

	v.Write("next.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Kit\nmetadata: {name: a}\nspec: {text: next}")
	denied.Store(new("PATCH a"))
	run("reconcile", "--once", "-f", "next.yaml").WantStdout("not applied: .*" + masked)

	// Only the live Secret has this value, and the words are about another object.
	quoted.Store(new("edited-" + harness.Marker))
	denied.Store(new("PATCH a-base"))
	v.Patch("Secret/a-locker", `stringData: {password: edited-`+harness.Marker+`}`)
	v.Delete("ConfigMap/a-base")
	run("diff").WantStdout(masked)
	run("reconcile", "--once").WantStdout(masked)

	quoted.Store(new("own-" + harness.Marker))
	v.Delete("Kit/a")
	denied.Store(new("DELETE"))
	run("diff").WantStdout(masked)
	run("reconcile", "--once").WantStdout(masked)
	run("tree").WantStdout("deleting its children has failed at .*" + masked)
	denied.Store(new("PATCH a"))
	run("reconcile", "--once").WantStdout(masked)
}

func TestASecretInTheDefinitionIsMasked(t *testing.T) {
	t.Parallel()
	v := vault{Sandbox: harness.NewSandbox(t)}
	save := func(version string) {
		literal := harness.ChildNode("key", "v1", "Secret", `stringData: {url: "db://app:literal-`+harness.Marker+version+`@${schema.metadata.name}"}`)
		v.Write("graph.yaml", strings.Replace(harness.KitGraph(harness.Locker, literal), `default="hello"`, `default="default-`+harness.Marker+version+`"`, 1))
	}
	save("a")
	v.look("-f", "graph.yaml", "--all-instances")
	v.ReconcileOnce(0)
	v.Kit("a", "")
	v.ReconcileOnce(0)
	save("b")
	v.look("-f", "graph.yaml").WantStdout(`spec.text: \(sensitive\)`, `data.url: \(sensitive\)`)
	v.Exits(0, "reconcile", "--once", "-f", "graph.yaml").KeepsSecrets()

	for markers, complaint := range map[string]string{
		`enum="one-` + harness.Marker + `,two"`:                                  "spec.text: must be one of",
		`minLength=99 default="short-` + harness.Marker + `"`:                    "at least 99 chars",
		`enum="one-` + harness.Marker + `" default="two-` + harness.Marker + `"`: "must be one of",
	} {
		v.Write("edited.yaml", strings.Replace(harness.KitGraph(harness.Locker), `default="hello"`, markers, 1)+harness.Instance("Kit", "a"))
		v.Exits(1, "validate", "-f", "edited.yaml").KeepsSecrets().WantStdout(complaint)
	}
}
