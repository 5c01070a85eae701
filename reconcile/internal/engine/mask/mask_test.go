package mask

import (
	"errors"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
)

func env(values ...string) map[string]any {
	var items []any
	for i := 0; i < len(values); i += 2 {
		items = append(items, map[string]any{"name": values[i], "value": values[i+1]})
	}
	return map[string]any{"env": items}
}

func envValue(i int) field.Path { return field.Keys("env").Index(i).Key("value") }

func hideHunter(text string) string { return strings.ReplaceAll(text, "hunter2", api.Masked) }

func TestChanges(t *testing.T) {
	password, title := field.Keys("data", "password"), field.Keys("data", "title")
	secret := New(api.Options{}).WithFields([]field.Path{password})
	inList := New(api.Options{}).WithTemplate(Template{Rendered: env("MODE", "open", "TOKEN", "new"), Sensitive: []field.Path{envValue(1)}})
	wary := New(api.Options{}).WithTemplate(Template{HideDropped: true})
	for name, c := range map[string]struct {
		mask          Mask
		change        delta.Change
		live, desired any
	}{
		"an open field":         {secret, delta.Change{Path: title, Template: title, Live: "a", Desired: "b"}, "a", "b"},
		"a secret field":        {secret, delta.Change{Path: password, Template: password, Live: "a", Desired: "b"}, api.Masked, api.Masked},
		"absence is no secret":  {secret, delta.Change{Path: password, Template: password, Desired: "b"}, nil, api.Masked},
		"nor is being unknown":  {secret, delta.Change{Path: password, Live: "a", Desired: field.Unknown}, api.Masked, api.KnownAfterApply},
		"with --show-secrets":   {New(api.Options{ShowSecrets: true}).WithFields([]field.Path{password}).WithRedactor(hideHunter), delta.Change{Path: password, Live: "hunter2", Desired: field.Unknown}, "hunter2", api.KnownAfterApply},
		"the last-applied copy": {New(api.Options{}), delta.Change{Path: lastAppliedPath, Live: "{}"}, api.Masked, nil},
		"a secret inside a changed map": {
			secret, delta.Change{Path: field.Keys("data"), Live: map[string]any{"password": "a", "title": "t"}},
			map[string]any{"password": api.Masked, "title": "t"}, nil,
		},
		"a secret quoted in an open field": {
			New(api.Options{}).WithRedactor(hideHunter), delta.Change{Path: title, Live: "was hunter2", Desired: "b"}, "was " + api.Masked, "b",
		},
		"a name is never masked": {
			New(api.Options{}).WithRedactor(hideHunter), delta.Change{Path: field.Keys("metadata", "labels", "app"), Live: "hunter2"}, "hunter2", nil,
		},
		"a secret at another position than in the template": {
			inList, delta.Change{Path: envValue(0), Template: envValue(1), Live: "old", Desired: "new"}, api.Masked, api.Masked,
		},
		"an open item at a secret's position": {
			inList, delta.Change{Path: envValue(1), Template: envValue(0), Live: "open", Desired: "open"}, "open", "open",
		},
		"a dropped field of ours":      {wary, delta.Change{Path: title, Live: "a", Ours: true}, api.Masked, nil},
		"the same, accounted for":      {wary.ShowingDropped(), delta.Change{Path: title, Live: "a", Ours: true}, "a", nil},
		"a dropped field of another's": {wary, delta.Change{Path: title, Live: "a", Manager: "kubectl"}, "a", nil},
		"a dropped item keeps its name": {
			wary, delta.Change{Path: field.Keys("env").Index(0), Live: map[string]any{"name": "TOKEN", "value": "old"}, Ours: true},
			map[string]any{"name": "TOKEN", "value": api.Masked}, nil,
		},
	} {
		want := []api.Change{{Path: c.change.Path.String(), Live: c.live, Desired: c.desired, Manager: c.change.Manager}}
		if diff := gocmp.Diff(want, c.mask.Changes([]delta.Change{c.change})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyOurOwnKnownValueIsUnverified(t *testing.T) {
	for name, c := range map[string]struct {
		change delta.Change
		want   bool
	}{
		"ours":      {delta.Change{Ours: true, Live: "a", Desired: "b"}, true},
		"another's": {delta.Change{Manager: "kubectl", Live: "a", Desired: "b"}, false},
		"dropped":   {delta.Change{Ours: true, Live: "a"}, false},
		"unknown":   {delta.Change{Ours: true, Live: "a", Desired: field.Unknown}, false},
		"reordered": {delta.Change{Ours: true, Live: []any{"a", "b"}, Desired: []any{"b", "a"}}, false},
	} {
		if got := New(api.Options{}).Unverified([]delta.Change{c.change})[0].Unverified; got != c.want {
			t.Errorf("%s: unverified is %t", name, got)
		}
	}
}

func TestObjectsDifferWhereAHiddenValueDoes(t *testing.T) {
	data := func(changed, same string) map[string]any {
		return map[string]any{"data": map[string]any{"changed": changed, "same": same}}
	}
	was, is, changed := data("a", "s"), data("b", "s"), field.Keys("data", "changed")
	before, after := New(api.Options{}).WithFields([]field.Path{field.Keys("data")}).Objects(was, is, []delta.Change{{Path: changed, Live: "a", Desired: "b"}})
	got := []map[string]any{before, after, was, is}
	want := []map[string]any{data(api.Masked+" (before)", api.Masked), data(api.Masked+" (after)", api.Masked), data("a", "s"), data("b", "s")}
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("the shown objects and the given ones (-want +got):\n%s", diff)
	}
}

func TestMasksMadeFromOneDoNotShareSecrets(t *testing.T) {
	hiding := func(word string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, word, "_") }
	}
	base := New(api.Options{}).WithRedactor(hiding("a")).WithRedactor(hiding("b")).WithRedactor(hiding("c"))
	first, second := base.WithRedactor(hiding("x")), base.WithRedactor(hiding("y"))
	got := []string{base.Text("abc xy"), first.Text("abc xy"), second.Error(errors.New("abc\nxy"))}
	if want := []string{"___ xy", "___ _y", "___ x_"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
