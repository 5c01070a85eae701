package e2e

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

// locker keeps a Kit's text in a Secret.
var locker = harness.ChildNode("locker", "v1", "Secret", `stringData: {password: "${schema.spec.text}"}`)

func TestWhatTheServerSaysIsMasked(t *testing.T) {
	t.Parallel()
	v := vault{Sandbox: harness.KitSandbox(t, locker)}
	var quoted, denied atomic.Pointer[string]
	quoted.Store(new("own-" + marker))
	denied.Store(new("nothing"))
	v.Sandbox = v.Intercepted(func(x cluster.Exchange) {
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
		r := v.quiet(v.Run(append(command, "-f", "graph.yaml")...))
		if status := v.Field("Kit/a", ".status"); quotesMarker(status) {
			t.Errorf("a secret is stored in %s", status)
		}
		return r
	}

	v.Write("a.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Kit\nmetadata: {name: a}\nspec: {text: own-"+marker+"}")
	run("diff", "-f", "a.yaml").WantStderr(masked)
	run("reconcile", "--once", "-f", "a.yaml").WantStderr(masked)

	v.Write("next.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Kit\nmetadata: {name: a}\nspec: {text: next}")
	denied.Store(new("PATCH a"))
	run("reconcile", "--once", "-f", "next.yaml").WantStdout("not applied: .*" + masked)

	// Only the live Secret has this value, and the words are about another object.
	quoted.Store(new("edited-" + marker))
	denied.Store(new("PATCH a-base"))
	v.Patch("Secret/a-locker", `stringData: {password: edited-`+marker+`}`)
	v.Delete("ConfigMap/a-base")
	run("diff").WantStdout(masked)
	run("reconcile", "--once").WantStdout(masked)

	quoted.Store(new("own-" + marker))
	v.Delete("Kit/a")
	denied.Store(new("DELETE"))
	run("diff").WantStdout(masked)
	run("reconcile", "--once").WantStdout(masked)
	run("tree").WantStdout("its teardown has failed at .*" + masked)
	denied.Store(new("PATCH a"))
	run("reconcile", "--once").WantStdout(masked)
}

func TestASecretInTheDefinitionIsMasked(t *testing.T) {
	t.Parallel()
	v := vault{Sandbox: harness.NewSandbox(t).Plain()}
	save := func(version string) {
		literal := harness.ChildNode("key", "v1", "Secret", `stringData: {url: "db://app:literal-`+marker+version+`@${schema.metadata.name}"}`)
		v.Write("graph.yaml", strings.Replace(harness.KitGraph(locker, literal), `default="hello"`, `default="default-`+marker+version+`"`, 1))
	}
	save("a")
	v.look("-f", "graph.yaml", "--all-instances")
	v.ReconcileOnce(0)
	v.Kit("a", "")
	v.ReconcileOnce(0)
	save("b")
	v.look("-f", "graph.yaml").WantStdout(`spec.text: \(sensitive\)`, `data.url: \(sensitive\)`)
	v.quiet(v.Exits(0, "reconcile", "--once", "-f", "graph.yaml"))

	for markers, complaint := range map[string]string{
		`enum="one-` + marker + `,two"`:                          "spec.text: must be one of",
		`minLength=99 default="short-` + marker + `"`:            "at least 99 chars",
		`enum="one-` + marker + `" default="two-` + marker + `"`: "must be one of",
	} {
		v.Write("edited.yaml", strings.Replace(harness.KitGraph(locker), `default="hello"`, markers, 1)+harness.Instance("Kit", "a"))
		v.quiet(v.Exits(1, "validate", "-f", "edited.yaml")).WantStdout(complaint)
	}
}
