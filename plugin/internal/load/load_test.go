package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const head = "apiVersion: v1\nkind: Thing\n"

func thing(name string) string { return head + "metadata:\n  name: " + name + "\n" }

func readText(t *testing.T, text string) (documents []api.Document, warnings []string, err error) {
	t.Helper()
	in := Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), LimitMiB: 1, Warn: func(d api.Diagnostic) {
		warnings = append(warnings, d.String()+d.Source)
	}}
	documents, err = in.Read(t.Context())
	return documents, warnings, err
}

func mustRead(t *testing.T, text string) []api.Document {
	t.Helper()
	documents, _, err := readText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func refusal(t *testing.T, text string) api.Diagnostic {
	t.Helper()
	_, _, err := readText(t, text)
	invalid, ok := errors.AsType[*api.InvalidError](err)
	if !ok || len(invalid.Diagnostics) != 1 {
		t.Fatalf("got %v, want one diagnostic", err)
	}
	return invalid.Diagnostics[0]
}

func names(documents []api.Document) string {
	var all []string
	for _, d := range documents {
		all = append(all, d.Object.GetName())
	}
	return strings.Join(all, " ")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func utf16Text(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	return encoded
}

func TestEquivalentInputsReadTheSame(t *testing.T) {
	const clean = head + "spec:\n  count: 2\n  text: |\n    café\n    two\n"
	const asJSON = `{"apiVersion":"v1","kind":"Thing","spec":{"count":2,"text":"caf\u00e9\ntwo\n"}}`
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	want := mustRead(t, clean)[0].Object
	for name, text := range map[string]string{
		"CRLF":                   crlf,
		"CR":                     strings.ReplaceAll("---\n"+clean+"---\n", "\n", "\r"),
		"mark after a separator": "---\n\ufeff" + clean,
		"directive":              clean + "...\n%YAML 1.1\n---\n",
		"JSON and a comment":     asJSON + "\n# a comment\n",
		"JSON in a YAML file":    "---\n" + strings.Replace(asJSON, ":2,", ":2.0,", 1),
		"UTF-8 mark":             "\ufeff" + clean,
		"UTF-16 LE":              utf16Text(t, unicode.LittleEndian, crlf),
		"UTF-16 BE":              utf16Text(t, unicode.BigEndian, clean),
		"no final newline":       strings.TrimSuffix(clean, "\n"),
		"empty documents":        "---\n# a comment\n--- # another\n" + clean + "---\n\n---\nnull\n---",
		"JSON":                   asJSON,
		"JSON with tabs":         "\n" + strings.ReplaceAll(asJSON, ",", ",\n\t"),
		"JSON, separated":        asJSON + "\n---\n",
		"flow YAML":              `{apiVersion: v1, kind: Thing, spec: {count: 2, text: "café\ntwo\n"}}`,
		"List":                   `{"apiVersion":"v1","kind":"List","items":[` + asJSON + `]}`,
		"typed list":             "apiVersion: v1\nkind: ThingList\nitems:\n- spec: {count: 2, text: \"café\\ntwo\\n\"}\n",
		"merge key":              "apiVersion: v1\nkind: List\nx: &x {count: 2, text: a}\nitems:\n- {apiVersion: v1, kind: Thing, spec: {<<: *x, text: \"café\\ntwo\\n\"}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			documents, warnings, err := readText(t, text)
			if err != nil || len(documents) != 1 || len(warnings) > 0 {
				t.Fatalf("got %d documents, warnings %q, error %v", len(documents), warnings, err)
			}
			if diff := cmp.Diff(want, documents[0].Object); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestScalarsReadAsInKubectl(t *testing.T) {
	for text, want := range map[string]any{
		"yes": true, "off": false, `"yes"`: "yes", "010": int64(8), "0x1f": int64(31), "1e3": int64(1000),
		"1.5": 1.5, "9007199254740993": int64(9007199254740993), "18446744073709551615": 18446744073709551615.0,
		"2001-01-01": "2001-01-01", "~": nil, "": nil, `"{{ .x }}"`: "{{ .x }}", "a-{{ .x }}": "a-{{ .x }}", "${VAR}": "${VAR}",
	} {
		if got := mustRead(t, head+"value: "+text)[0].Object.Object["value"]; got != want {
			t.Errorf("%s: got %#v, want %#v", text, got, want)
		}
	}
}

func TestUnterminatedLastLineOfAnyLengthIsRead(t *testing.T) {
	value := strings.Repeat("x", 4096-len("a: "))
	if got := mustRead(t, head+"a: "+value)[0].Object.Object["a"]; got != value {
		t.Errorf("got %.20v", got)
	}
}

func TestJSONThatIsNotYAMLKeepsItsPositions(t *testing.T) {
	for _, field := range []string{`"a": "\ud83d\ude00"`, `"` + strings.Repeat("a", 1100) + `": 1`, "\"a\"\n: 1"} {
		text := `{"apiVersion": "v1", ` + field + ",\n  \"kind\": \"Thing\"}"
		if yaml.Unmarshal([]byte(text), new(yaml.Node)) == nil {
			t.Errorf("%.20q: the YAML parser reads it", field)
		}
		if at := mustRead(t, text)[0].Locate([]string{"kind"}, -1); at.Line != strings.Count(text, "\n")+1 || at.Column != 3 {
			t.Errorf("%.20q: got %s", field, at)
		}
	}
}

func TestKindThatEndsInListIsAnObject(t *testing.T) {
	if got := names(mustRead(t, "apiVersion: kro.run/v1alpha1\nkind: AllowList\nmetadata: {name: a}\n")); got != "a" {
		t.Errorf("got %q", got)
	}
}

func TestRepeatedKeyWarnsAndTheLastWins(t *testing.T) {
	documents, warnings, err := readText(t, thing("a")+"---\n"+head+"spec:\n  password: one\n  password: two\n  on: 1\n  true: 2\n")
	must(t, err)
	if diff := cmp.Diff(map[string]any{"password": "two", "true": int64(2)}, documents[1].Object.Object["spec"]); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{
		`<stdin>:10:3: warning: repeated key "password": this value replaces the value on line 9`,
		`<stdin>:12:3: warning: repeated key "true": this value replaces the value on line 11`,
	}, warnings); diff != "" {
		t.Error(diff)
	}
}

func aliasBomb(seed string) string {
	text := head + "a0: &a0 " + seed + "\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestRefusals(t *testing.T) {
	nested := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	for name, c := range map[string]struct{ text, want string }{
		"Helm value":          {head + "metadata:\n  name: {{ .Release.Name }}\n", "4:9: this is an unrendered Helm template: render it first and pipe it in"},
		"Helm condition":      {"{{- if .Values.on }}\n" + head + "{{- end }}\n", "1:1: this is an unrendered Helm template"},
		"Helm include":        {head + "labels:\n  {{- include \"x\" . | nindent 2 }}\n", "4:3: this is an unrendered Helm template"},
		"braces in a block":   {head + "a: |\n  {{ .x }}\nb: [\n", "5: invalid YAML"},
		"tab":                 {thing("a") + "---\n" + head + "metadata:\n\tname: a\n", "9:1: a tab is used for indentation"},
		"tab after a value":   {head + "metadata:\n  name: a\n\tlabels: {}\n", "5:1: a tab is used for indentation"},
		"Markdown fence":      {"```yaml\n" + head + "```\n", "1:1: this is a Markdown code fence"},
		"no-break space":      {head + "a:\u00a0b\nc: d\n", "3:3: this is a no-break space"},
		"no-break indent":     {head + "a:\n  b: 1\n \u00a0c: 1\n", "5:2: this is a no-break space"},
		"indentation":         {head + "spec:\n  a:\n    b: 1\n    c: [1]\n   d: 1\n", "7: invalid YAML: did not find expected key"},
		"ternary":             {head + "a: ${b ? c : d}\n", "3: invalid YAML: mapping values are not allowed"},
		"list type":           {head + "a: '[]string'\nb: []string | minItems=1\n", "4:4: invalid YAML: a type that begins with [] needs quotes"},
		"list type in flow":   {head + "a: {b: string, c: [][]Item}\n", "3:19: invalid YAML: a type that begins with [] needs quotes"},
		"open quote":          {head + "a: \"b\nc: d\n", "3: invalid YAML: found unexpected end of stream"},
		"separator":           {head + "--- a: b\n", "3:1: only a comment may follow"},
		"JSON":                {"{\n  \"kind\": \"A\"\n  \"b\": 1\n}", "3:3: invalid JSON: unexpected character after object key:value pair"},
		"second JSON value":   {"{}\n{}\n{\"a\" 1}", "3:6: invalid JSON"},
		"not UTF-8":           {head + "a: caf\xe9\n", "3:7: this is not UTF-8 text"},
		"not UTF-8, marked":   {"\ufeff" + head + "a: \ufffd\r\nb: caf\xc3", "4:7: this is not UTF-8 text"},
		"UTF-16, unmarked":    {utf16Text(t, unicode.LittleEndian, head)[2:], "1:2: this is not UTF-8 text"},
		"second separator":    {"---\n---a\n" + head, "2:1: only a comment may follow"},
		"no separator":        {"{apiVersion: v1, kind: A}\n\n{apiVersion: v1, kind: B}\n", "3: invalid YAML: did not find expected <document start>"},
		"text after the end":  {head + "...\nspec: {}\n", "4: invalid YAML: did not find expected <document start>"},
		"indented start":      {" apiVersion: v1\n kind: A\nspec: {}\n", "3: invalid YAML: did not find expected <document start>"},
		"JSON closed early":   {`{"apiVersion": "v1", "kind": "A", "a": }, "b": 1}`, "1:40: invalid JSON"},
		"no kind":             {"# note\napiVersion: v1\n", "2:1: not a Kubernetes object: it has no kind"},
		"item with no kind":   {"apiVersion: v1\nkind: List\nitems:\n- a: 1\n", "4:3: not a Kubernetes object: it has no kind"},
		"text":                {"hello\n", "1:1: not a Kubernetes object: it has no apiVersion and no kind"},
		"infinity":            {head + "a: .inf\n", "3:4: Kubernetes has no infinite number"},
		"null key":            {head + "null: 1\n", "3:1: a key must be a string"},
		"empty":               {"# nothing\n", " nothing usable"},
		"empty List":          {"apiVersion: v1\nkind: List\nitems: []\n", " nothing usable"},
		"size":                {head + "a: " + strings.Repeat("x", 1<<20), " the input is larger than the input size limit of 1 MiB; raise it with --input-limit"},
		"density":             {head + "a: [" + strings.Repeat("1,", 1<<17) + "]", "1: the document has more than 65536 values"},
		"depth":               {head + "a: " + nested(201, ""), "3:204: nested deeper than the nesting depth limit of 200"},
		"depth of the parser": {head + "a: " + nested(20000, ""), "3: nested deeper than"},
		"depth of JSON":       {`{"a":` + nested(20000, "") + "}", "1:10005: nested deeper than"},
		"depth by alias":      {head + "a: &a " + nested(150, "") + "\nb: " + nested(150, "*a"), "4:154: nested deeper than"},
		"many aliases":        {aliasBomb("x"), "8:38: alias expansion goes past the input size limit of 1 MiB; raise it with --input-limit"},
		"large aliases":       {aliasBomb(strings.Repeat("x", 1<<18)), "4:18: alias expansion goes past"},
		"alias of itself":     {head + "a: &a [*a]\n", "3:8: this alias refers to a value that contains it"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := refusal(t, c.text).String(); !strings.HasPrefix(got, "<stdin>:"+c.want) {
				t.Errorf("got  %s\nwant <stdin>:%s", got, c.want)
			}
		})
	}
}

func TestParseErrorsQuoteNoSecret(t *testing.T) {
	const definition = "apiVersion: kro.run/v1alpha1\nkind: ResourceGraphDefinition\n"
	for _, start := range []string{"apiVersion: v1\nkind: Secret\nstringData:\n", head + "spec:\n", definition + "x:\n kind: Secret\n data:\n"} {
		for _, line := range []string{
			"  a: hunter2: b", "\ta: hunter2", "  a: *hunter2", "  a: !!int hunter2", "  a: {{ hunter2 }}",
			"  a: \"hunter2", "  [hunter2]: a", "  ~: hunter2", "--- hunter2",
		} {
			if d := refusal(t, start+line+"\n"); strings.Contains(d.Message+d.Source+d.Hint, "hunter2") {
				t.Errorf("%q leaks: %+v", line, d)
			}
		}
	}
	if d := refusal(t, definition+"a: b: c\n"); d.Source != "a: b: c" {
		t.Errorf("a definition without a Secret is quoted as %q", d.Source)
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"my é/a.yaml": thing("a"), "my é/b.YML": thing("b"), "my é/sub/c.yaml": thing("c"),
		"my é/README.md": "# [", "my é/kustomization.yaml": "resources: [a.yaml]\n", "my é/patch.json": "[1]",
		"my é/Chart.yaml": "apiVersion: v2\nname: x\n", "my é/.#a.yaml": "[", "my é/.git/d.yaml": thing("d"),
		"my é/slip.yaml": "apiversion: v1\nkind: Thing\nmetadata: {name: e}\n",
	} {
		put(t, path, text)
	}
	must(t, os.Symlink("my é/a.yaml", "link.yaml"))
	for _, c := range []struct {
		in   Input
		want string
	}{
		{Input{Paths: []string{"my é"}}, "a b"},
		{Input{Paths: []string{"my é"}, Recursive: true}, "a b c"},
		{Input{Paths: []string{"my é/b.YML", "link.yaml", "./my é", "-", "-"}, Stdin: strings.NewReader(thing("in"))}, "b a in"},
	} {
		var warnings []string
		c.in.Warn = func(d api.Diagnostic) { warnings = append(warnings, filepath.ToSlash(d.String())) }
		documents, err := c.in.Read(t.Context())
		if got := names(documents); err != nil || got != c.want {
			t.Errorf("%v: got %q, %v, want %q", c.in.Paths, got, err, c.want)
		}
		if diff := cmp.Diff([]string{"my é/slip.yaml:1:1: warning: skipped, not a Kubernetes object: it has no apiVersion"}, warnings); diff != "" {
			t.Error(diff)
		}
	}
	for path, want := range map[string]string{"gone.yaml": "gone.yaml: cannot be read: ", "my é/kustomization.yaml": "not a Kubernetes object"} {
		in := Input{Paths: []string{"my é", path}}
		if _, err := in.Read(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestBlockedStdinYieldsToTheContext(t *testing.T) {
	stdin, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	in := Input{Paths: []string{"-"}, Stdin: stdin}
	if _, err := in.Read(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		thing("a") + "---\n" + thing("b"), locatable, locatableJSON, aliasBomb("x"), "\xff\xfea\x00", "{{ a }}",
		head + "a: \"b\u2028\\u00e9\\\n c\"\nd: !!binary aGk=\n? [e]\n: f\n", "apiVersion: v1\nkind: Secret\ndata: &d {a: b}\n<<: [*d]\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _, err := readText(t, text)
		if _, invalid := errors.AsType[*api.InvalidError](err); invalid == (len(documents) > 0) {
			t.Fatalf("got %d documents and error %v", len(documents), err)
		}
		for _, d := range documents {
			eachString(d.Object.Object, nil, func(path []string, value string) {
				for _, offset := range []int{-1, 0, len(value) / 2, len(value) + 1} {
					if at := d.Locate(path, offset); at.Line < 1 || at.Column < 1 {
						t.Fatalf("%q at %d: got %+v", path, offset, at)
					}
				}
			})
		}
	})
}
