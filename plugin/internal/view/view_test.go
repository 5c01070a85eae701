package view

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

type results struct {
	Events      []api.Event
	Summary     api.Summary
	Plan        *api.Plan
	Forest      *api.Forest
	Overview    *api.Overview
	Diagnostics []api.Diagnostic
}

func samples() *results {
	return &results{sampleEvents(), sampleSummary(), samplePlan(), sampleForest(), sampleOverview(), sampleDiagnostics()}
}

func terminal(width int) func() int { return func() int { return width } }

// formats prints the results in every way there is.
func formats(t *testing.T, r *results, colored bool) map[string]string {
	t.Helper()
	style := Style{Color: colored}
	stream := func(emit func(api.Event) error) (err error) {
		for _, e := range r.Events {
			err = errors.Join(err, emit(e))
		}
		return err
	}
	table := func(style Style) func(io.Writer) error {
		return func(w io.Writer) error {
			table := NewEventTable(w, style)
			return errors.Join(stream(table.Print), table.Close())
		}
	}
	narrow := Style{colored, terminal(80)}
	texts := map[string]string{}
	for name, printer := range map[string]func(io.Writer) error{
		"events.txt":     table(style),
		"events-80.txt":  table(narrow),
		"events-110.txt": table(Style{colored, terminal(110)}),
		"status.txt":     func(w io.Writer) error { return StatusText(w, style, r.Overview, noon) },
		"status-80.txt":  func(w io.Writer) error { return StatusText(w, narrow, r.Overview, noon) },
		"tree-80.txt":    func(w io.Writer) error { return TreeText(w, narrow, r.Forest, false, noon) },
		"plan-80.txt":    func(w io.Writer) error { return PlanText(w, narrow, r.Plan, false) },
		"events.jsonl":   func(w io.Writer) error { return stream(EventLines(w)) },
		"summary.txt": func(w io.Writer) error {
			return Summary(w, style, r.Summary, api.RunOptions{Apply: true}, "context prod", "kubectl rgd delete webapp/shop -n shop")
		},
		"plan.txt":          func(w io.Writer) error { return PlanText(w, style, r.Plan, false) },
		"plan-expanded.txt": func(w io.Writer) error { return PlanText(w, style, r.Plan, true) },
		"plan.md":           func(w io.Writer) error { return PlanMarkdown(w, r.Plan, Baseline{Context: "prod"}, false) },
		"plan.diff": func(w io.Writer) error {
			first := *r.Plan
			first.Instances = first.Instances[:1]
			diffs, err := ObjectDiffs(&first)
			return errors.Join(err, Unified(w, style, diffs), PlanRemarks(w, style, &first))
		},
		"tree.txt": func(w io.Writer) error { return TreeText(w, style, r.Forest, true, noon) },
		"tree.mmd": func(w io.Writer) error { return Mermaid(w, r.Forest) },
		"tree.dot": func(w io.Writer) error { return DOT(w, r.Forest) },
		"validate.txt": func(w io.Writer) error {
			return ValidationText(w, style, NewValidation(&api.Findings{Diagnostics: r.Diagnostics}, false))
		},
	} {
		texts[name] = printed(t, printer)
	}
	return texts
}

func printed(t *testing.T, printer func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := printer(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestFormats(t *testing.T) {
	for name, got := range formats(t, samples(), false) {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestColourOnlyRepeatsTheText(t *testing.T) {
	codes, uncolored := regexp.MustCompile(`\x1b\[[0-9;]*m`), formats(t, samples(), false)
	for name, text := range formats(t, samples(), true) {
		if strings.HasSuffix(name, ".txt") && !codes.MatchString(text) {
			t.Errorf("%s has no colour", name)
		}
		if diff := cmp.Diff(uncolored[name], codes.ReplaceAllString(text, "")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// taint appends text to every string under v, but not to the words of enumerations.
func taint(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() && v.Len() > 0 {
			v.SetString(v.String() + text)
		}
	case reflect.Interface:
		if s, ok := v.Interface().(string); ok {
			v.Set(reflect.ValueOf(s + text))
		}
	case reflect.Map:
		if object, ok := v.Interface().(map[string]any); ok && object != nil {
			object[text] = "a\n" + text
		}
	case reflect.Pointer:
		taint(v.Elem(), text)
	case reflect.Slice:
		for i := range v.Len() {
			taint(v.Index(i), text)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				taint(value, text)
			}
		}
	}
}

func TestClusterTextStaysText(t *testing.T) {
	r := samples()
	taint(reflect.ValueOf(r), "\x1b[2J\r\a\u009b\u202e\u2066\u2028\x7f")
	texts := formats(t, r, false)
	texts["plan.json"] = printed(t, func(w io.Writer) error { return PlanJSON(w, r.Plan) })
	texts["tree.json"] = printed(t, func(w io.Writer) error { return TreeJSON(w, r.Forest) })
	for name, text := range texts {
		if strings.ContainsAny(text, "\x1b\r\a\u009b\u202e\u2066\u2028\x7f") || !strings.Contains(strings.ToLower(text), "u202e") {
			t.Errorf("%s:\n%q", name, text)
		}
	}
}

func TestClusterTextIsNotMarkup(t *testing.T) {
	r := samples()
	r.Plan.Instances[0].Instance += "\n# ``<img>"
	r.Plan.Instances[0].Objects[3].Message = "\n```\n<img>"
	r.Plan.Scope.Where = "<img> [a](b)"
	r.Forest.Graphs[0].Nodes[0].ID = "\"]\n<img>\\"
	texts := formats(t, r, false)
	for name, wants := range map[string][]string{
		"plan.md":  {"#### ``` Storefront default/shop\\n# ``<img> ```\n\n````diff\n", "will fail: \\n```\\n<img>\n````\n", `\<img\> \[a\](b)`},
		"tree.mmd": {`g0n0(["#34;#93;#92;n#60;img#62;#92;<br/>ConfigMap (external)"])`},
		"tree.dot": {`g0n0 [label="\"]\\n<img>\\\nConfigMap (external)", shape=ellipse];`},
	} {
		for _, want := range wants {
			if !strings.Contains(texts[name], want) {
				t.Errorf("%s lacks %s:\n%s", name, want, texts[name])
			}
		}
	}
}

func TestEscapedDataDecodesUnchanged(t *testing.T) {
	object := map[string]any{"k\u202e": "a\n\tb\u202e\U000E0001\\u202e\n", "on": "yes", "n": 1.5, "c": "\x1b\u0085", "e": []any{"1:20", "", nil}}
	for name, printer := range map[string]func(io.Writer) error{
		"YAML": Manifests{object}.YAML,
		"JSON": func(w io.Writer) error { return JSON(w, object) },
	} {
		var got map[string]any
		decode := json.Unmarshal
		if name == "YAML" {
			decode = func(data []byte, v any) error { return yaml.Unmarshal(data, v) }
		}
		if err := decode([]byte(printed(t, printer)), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(object, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestRowIsOneWriteAndNeverCut(t *testing.T) {
	long := strings.Repeat("界x", 130)
	event := api.Event{Type: api.EventError, Instance: "i" + long, Object: api.ObjectRef{Kind: "K", Name: long}, Message: "m" + long + " two\nlines"}
	for _, width := range []func() int{nil, terminal(0), terminal(80), terminal(200)} {
		var w writes
		emit := NewEventTable(&w, Style{Width: width}).Print
		if err := errors.Join(emit(sampleEvents()[0]), emit(event)); err != nil || len(w) != 2 {
			t.Fatalf("got %d writes, %v", len(w), err)
		}
		for _, want := range []string{"i" + long, "K/" + long, "m" + long, `two\nlines`} {
			if !strings.Contains(w[1], want) {
				t.Errorf("%q lacks %q", w[1], want)
			}
		}
		if width == nil && strings.Count(w[1], "\n") != 1 {
			t.Errorf("a piped row is not one line: %q", w[1])
		}
	}
}

func TestClippingShowsWhatMatters(t *testing.T) {
	filler := strings.Repeat("x", 500)
	live, desired := briefValues(api.Change{Live: filler + "old" + filler, Desired: filler + "new" + filler})
	if clipped := regexp.MustCompile(`^…x+oldx+… …x+newx+…$`); !clipped.MatchString(live + " " + desired) {
		t.Errorf("got %s and %s", live, desired)
	}
	line, caret := newSourceLine("  " + filler + "!" + filler).excerpt(503)
	if runes := []rune(line); len(runes) != excerptLength+2 || runes[caret] != '!' {
		t.Errorf("got column %d of %s", caret, line)
	}
}

func TestRenaming(t *testing.T) {
	r := renaming{{"shop", "blog"}, {"eu", "us"}}
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"shop-db.eu.svc", "blog-db.us.svc", true},
		{"shop: shop:1.0", "blog: shop:1.0", true},
		{"workshop", "workblog", false},
		{"shops", "blogs", false},
		{"blog", "shop", false},
		{"shop: 1", "blog: 2", false},
		{"shop", "blog-2", false},
	} {
		if got := r.equivalent(c.a, c.b); got != c.want {
			t.Errorf("%q and %q: got %t", c.a, c.b, got)
		}
	}
}

func TestUnreadableIsNeitherNoChangeNorADeletion(t *testing.T) {
	plan := &api.Plan{Scope: api.Scope{Instances: 1, Where: "in namespace a"}}
	if got := totalsText(plan); got != "No changes to 1 instance in namespace a." {
		t.Error(got)
	}
	plan.Summary = api.PlanSummary{Unknown: 1, Unreadable: 1}
	plan.Instances = []api.InstancePlan{{Objects: []api.ObjectPlan{{Action: api.ActionUnknown, Unreadable: true, Before: map[string]any{"a": "b"}}}}}
	if got := totalsText(plan); got != "0 of 1 instance in namespace a are known to change: 1 could not be read or understood." {
		t.Error(got)
	}
	if diffs, err := ObjectDiffs(plan); err != nil || len(diffs) > 0 {
		t.Errorf("got %v, %v", diffs, err)
	}
}

func TestJSONListsAreNeverNull(t *testing.T) {
	text := printed(t, func(w io.Writer) error {
		return errors.Join(
			PlanJSON(w, &api.Plan{}), PlanJSON(w, &api.Plan{Instances: []api.InstancePlan{{}}}),
			TreeJSON(w, &api.Forest{}), TreeJSON(w, &api.Forest{Instances: []api.InstanceTree{{}}}),
			JSON(w, NewValidation(&api.Findings{}, false)), Manifests(nil).JSON(w),
		)
	})
	if strings.Contains(text, "null") {
		t.Error(text)
	}
}
