//go:build unix

package main_test

import (
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestBadInputGetsOneLine(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Binary()
	graph := harness.Graph("Note", harness.Page)
	s.Write("graph.yaml", graph)
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
	s.Write("twice.yaml", graph+graph)
	s.Write("orphan.yaml", harness.Instance("Memo", "a"))
	s.Write("empty.yaml", "")
	s.Write("elsewhere.yaml", graph+"---\n{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: a, namespace: other}}")
	s.Write("syntax.yaml", "a: [")
	s.Write("typo.yaml", harness.Graph("Note", harness.PageSaying("${schema.spec.txet}")))

	// A server that no client trusts.
	stranger := httptest.NewUnstartedServer(nil)
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	t.Cleanup(stranger.Close)

	named := harness.RGDCluster(t).Sandbox(t).Binary()
	named.Apply(graph)
	nobody := s.NewUser("[]")
	s.Write("anonymous", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: '"+
		s.Cluster.Config.Host+"'}}]}")

	s.Refuses("no history to read: this cluster has no ResourceGraphDefinition API\n", "history", "nope")
	for _, command := range [][]string{{"watch"}, {"reconcile"}, {"diff"}, {"tree"}} {
		s.WantNoWriteDuring(func() {
			for _, bad := range []struct {
				as   *harness.Sandbox
				want string
				args []string
			}{
				{s.WithEnv("KUBECONFIG="), "no kubeconfig", []string{"-f", "graph.yaml"}},
				{s, `context "nope" does not exist`, []string{"--context=nope"}},
				{s, "127.0.0.1.*certificate", []string{"--server", stranger.URL, "-f", "graph.yaml"}},
				{s, "refused the credentials", []string{"--kubeconfig=anonymous", "--token=wrong", "-f", "graph.yaml"}},
				{nobody, "cannot list notes", []string{"-f", "graph.yaml"}},
				{s, "cannot list notes", []string{"--as=nobody", "-f", "graph.yaml"}},
				{named, `unknown graph "nope"; the graphs are: .*$NS-note`, []string{"nope"}},
				{named, "cannot list resourcegraphdefinitions.*-f", []string{"--as=nobody", "$NS-note"}},
				{s, "absent.yaml", []string{"-f", "absent.yaml"}},
				{s, "empty.yaml: nothing usable", []string{"-f", "empty.yaml"}},
				{s, "defines the kind Memo", []string{"-f", "orphan.yaml"}},
				{s, "two ResourceGraphDefinitions", []string{"-f", "twice.yaml"}},
				{s, "--namespace says $NS", []string{"-f", "elsewhere.yaml", "-n", "$NS"}},
				{s, "unknown flag: --nope", []string{"--nope"}},
				{s, "invalid selector", []string{"-l", "a=b=c"}},
			} {
				bad.as.Refuses(bad.want, slices.Concat(command, bad.args)...)
			}
			if command[0] != "tree" { // which can do with the CRDs that definitions left behind
				for _, args := range [][]string{{"nope"}, {"--all"}, nil} {
					s.Refuses("no ResourceGraphDefinition API.*-f", slices.Concat(command, args)...)
				}
			}
			// These also quote the line of the file.
			s.Exits(2, append(command, "-f", "syntax.yaml")...).WantStderr(`^syntax.yaml:\d`).NeverPrinted(".")
			s.Exits(2, append(command, "-f", "typo.yaml")...).WantStderr(`^typo.yaml:\d+:\d+: page: .*txet`).NeverPrinted(".")
		})
	}
}

func TestUnknownGraph(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.NoteGraph)
	s.Exits(2, "diff", "no-such-graph").WantStderr("no-such-graph")
}
