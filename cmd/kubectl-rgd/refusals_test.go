package main_test

import (
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestBadInputGetsOneLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	graph := defineKind("Note", textPage)
	s.write("graph.yaml", graph)
	s.exits(0, "reconcile", "--once", "-f", "graph.yaml")
	s.write("twice.yaml", graph+graph)
	s.write("orphan.yaml", textInstance("Memo", "a"))
	s.write("empty.yaml", "")
	s.write("elsewhere.yaml", graph+"---\n{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: a, namespace: other}}")
	s.write("syntax.yaml", "a: [")
	s.write("typo.yaml", defineKind("Note", pageSaying("${schema.spec.txet}")))

	// A server that no client trusts.
	stranger := httptest.NewUnstartedServer(nil)
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	t.Cleanup(stranger.Close)

	named := rgdCluster(t).sandbox(t)
	named.apply(graph)
	nobody := s.newUser("[]")
	s.write("anonymous", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: '"+
		s.cluster.Config.Host+"'}}]}")

	for _, command := range [][]string{{"watch"}, {"reconcile"}, {"diff"}, {"tree"}} {
		s.writesNothing(func() {
			for _, bad := range []struct {
				as   *sandbox
				want string
				args []string
			}{
				{s.withEnv("KUBECONFIG="), "no kubeconfig", []string{"-f", "graph.yaml"}},
				{s, `context "nope" does not exist`, []string{"--context=nope"}},
				{s, "127.0.0.1.*certificate", []string{"--server", stranger.URL, "-f", "graph.yaml"}},
				{s, "refused the credentials", []string{"--kubeconfig=anonymous", "--token=wrong", "-f", "graph.yaml"}},
				{nobody, "cannot list notes", []string{"-f", "graph.yaml"}},
				{s, "cannot list notes", []string{"--as=nobody", "-f", "graph.yaml"}},
				{named, `unknown graph "nope"; there are: .*$NS-note`, []string{"nope"}},
				{named, "cannot list resourcegraphdefinitions.*-f", []string{"--as=nobody", "$NS-note"}},
				{s, "absent.yaml", []string{"-f", "absent.yaml"}},
				{s, "empty.yaml: nothing usable", []string{"-f", "empty.yaml"}},
				{s, "defines the kind Memo", []string{"-f", "orphan.yaml"}},
				{s, "two ResourceGraphDefinitions", []string{"-f", "twice.yaml"}},
				{s, "--namespace says $NS", []string{"-f", "elsewhere.yaml", "-n", "$NS"}},
				{s, "unknown flag: --nope", []string{"--nope"}},
				{s, "invalid selector", []string{"-l", "a=b=c"}},
			} {
				bad.as.refuses(bad.want, slices.Concat(command, bad.args)...)
			}
			if command[0] != "tree" { // which can do with the CRDs that definitions left behind
				for _, args := range [][]string{{"note"}, {"--all"}, nil} {
					s.refuses("no ResourceGraphDefinition API.*-f", slices.Concat(command, args)...)
				}
			}
			// These also quote the line of the file.
			s.exits(2, append(command, "-f", "syntax.yaml")...).wantStderr(`^syntax.yaml:\d`).neverPrinted(".")
			s.exits(2, append(command, "-f", "typo.yaml")...).wantStderr(`^typo.yaml:\d+:\d+: page: .*txet`).neverPrinted(".")
		})
	}
}
