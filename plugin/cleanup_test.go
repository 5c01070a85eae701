package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestTheCleanupCommandCanBePasted(t *testing.T) {
	shop, blog := api.InstanceName{Graph: "webapp", Namespace: "a", Name: "shop"}, api.InstanceName{Graph: "webapp", Namespace: "b", Name: "blog"}
	created := func(allDocuments, crd bool, names ...api.InstanceName) api.Summary {
		return api.Summary{Unserved: 50, Created: names, CreatedAllDocuments: allDocuments, InstalledCRD: crd}
	}
	borrowed := func(left ...api.InstanceName) api.Summary {
		return api.Summary{Borrowed: len(left), Left: left}
	}
	for _, c := range []struct {
		run     string
		summary api.Summary
		want    string
	}{
		{"--all -A", created(true, false), ""},
		{"-f rgd.yaml --all-instances", created(true, false), ""},
		{"webapp -f shop.yaml --context prod --token hunter2", created(true, false, shop), "kubectl rgd delete webapp/shop -n a --context prod"},
		{"-f it's.yaml --all-instances", created(true, true, shop), `kubectl rgd delete -f 'it'\''s.yaml' --crd`},
		{"-f both.yaml", created(false, false, shop), "kubectl rgd delete webapp/shop -n a"},
		{"-f both.yaml -l a!=b", created(true, false, shop), "kubectl rgd delete webapp/shop -n a"},
		{"-f rgd.yaml", created(true, true), "kubectl rgd delete -f rgd.yaml --crd"},
		{"-f -", created(true, true, shop, blog), "kubectl rgd delete webapp/shop -n a --crd && kubectl rgd delete webapp/blog -n b --crd"},
		{"-f draft.yaml -l canary --borrow", borrowed(shop), "kubectl rgd reconcile webapp/shop -n a --hand-back"},
		{"-f draft.yaml -l canary -A --borrow", borrowed(slices.Repeat([]api.InstanceName{shop}, maxNamed+1)...), "kubectl rgd reconcile webapp -l canary -A --hand-back"},
	} {
		a, cmd := newApp(genericiooptions.NewTestIOStreamsDiscard()), &cobra.Command{}
		a.command().AddCommand(cmd)
		l := a.newRunCommand(cmd)
		l.run.Apply = true
		l.addFlags(cmd)
		if err := cmd.ParseFlags(strings.Fields(c.run)); err != nil {
			t.Fatal(err)
		}
		if got := l.cleanupCommand(cmd, cmd.Flags().Args(), c.summary); got != c.want {
			t.Errorf("after %s: got %q, want %q", c.run, got, c.want)
		}
	}
}
