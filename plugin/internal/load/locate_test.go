package load

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// In these, each ¤ of a value must be found at a ¤ of the source.
const (
	locatable = `# first
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Thing
  base: &base
    plain: é ¤ and
      more ¤
    other: a
  single: 'it''s ¤ ''

    ¤'
  double: "\"\\ \t\n\u00e9\x41\U0001F600 ¤ \
    \ ¤"
  literal: |2 # ¤ is not here
      ¤ indented

    # ¤
  folded: &folded !!str >-
    a
    b ¤
  later: &later # note
    ¤
  alias: *folded
  merged:
    <<: [*base, {plain: no}]
    other: b ¤
  flow: {a: [x, "¤"], on: ¤, 010: ¤}
`
	locatableJSON = `{"apiVersion":"v1","kind":"Thing","a":"¤"} {"apiVersion": "v1", "kind": "Thing", "a": "¤",
	"b": [1, {"c": "\ud83d\ude00\/\n é ¤"}]}`
)

func eachString(value any, path []string, f func(path []string, value string)) {
	switch value := value.(type) {
	case string:
		f(path, value)
	case []any:
		for i, item := range value {
			eachString(item, append(slices.Clone(path), strconv.Itoa(i)), f)
		}
	case map[string]any:
		for key, item := range value {
			eachString(item, append(slices.Clone(path), key), f)
		}
	}
}

func TestLocateInsideValues(t *testing.T) {
	for text, want := range map[string]int{thing("a") + "---\n" + locatable: 17, locatableJSON: 3} {
		lines, found := strings.Split(text, "\n"), 0
		for _, d := range mustRead(t, text) {
			eachString(d.Object.Object, nil, func(path []string, value string) {
				previous := ""
				for offset, r := range value {
					if r != '¤' {
						continue
					}
					found++
					at := d.Locate(path, offset)
					inFile, quoted := []rune(lines[at.Line-1]), []rune(at.Source)
					if at.Column > len(quoted) || inFile[at.Column-1] != '¤' || quoted[at.Column-1] != '¤' ||
						at.String() == previous || strings.Contains(at.Source, "not here") {
						t.Errorf("%q at %d: got %s in %q", path, offset, at, at.Source)
					}
					previous = at.String()
				}
			})
		}
		if found != want {
			t.Errorf("looked for %d marks, want %d", found, want)
		}
	}
}

func TestLocateKeys(t *testing.T) {
	d := mustRead(t, locatable)[0]
	for path, want := range map[string]string{
		"": "5:3", "single": "11:3", "alias": "25:3", "merged plain": "8:5", "merged other": "28:5",
		"flow a 1": "29:17", "flow a 7": "29:10", "base missing deeper": "7:3", "single deeper": "11:3",
	} {
		if got := d.Locate(strings.Fields(path), -1).String(); got != "<stdin>:"+want {
			t.Errorf("%q: got %s, want %s", path, got, want)
		}
	}
}

func TestSecretLinesAreNotQuoted(t *testing.T) {
	for name, text := range map[string]string{
		"block":       "apiVersion: v1\nkind: Secret\nstringData:\n  a: |\n    hunter2\n    hunter2\n  b: hunter2\ntype: shown\n",
		"at the end":  "type: shown\napiVersion: v1\nkind: Secret\ndata:\n  a: x\n    hunter2\n",
		"flow":        "type: shown\napiVersion: v1\nx: {kind: Secret, data: {a: 'x\n  hunter2'}, b: c}\nkind: Thing\n",
		"alias":       "x: &x hunter2\ntype: shown\napiVersion: v1\nkind: Secret\ndata: {a: *x}\n",
		"merged":      "x: &x\n  data:\n    a: hunter2\ntype: shown\napiVersion: v1\nkind: Secret\n<<: *x\n",
		"template":    head + "resources:\n- template:\n    kind: Secret\n    stringData:\n      a: hunter2\ntype: shown\n",
		"typed list":  "apiVersion: v1\nkind: SecretList\nitems:\n- data: {a: hunter2}\n---\n" + head + "type: shown\n",
		"annotation":  head + "annotations:\n  kubectl.kubernetes.io/last-applied-configuration: |\n    hunter2\ntype: shown\n",
		"JSON":        "{\"apiVersion\": \"v1\",\n\"type\": \"shown\",\n\"kind\": \"Secret\", \"data\": {\"a\": \"hunter2\"}}",
		"line breaks": "a: '\u2028\u2028'\napiVersion: v1\nkind: Secret\ndata: {a: hunter2}\nb: c\nd: e\n---\n" + head + "type: shown\n",
	} {
		t.Run(name, func(t *testing.T) {
			quoted := ""
			for _, d := range mustRead(t, text) {
				eachString(d.Object.Object, nil, func(path []string, value string) {
					for offset := -1; offset <= len(value); offset++ {
						quoted += d.Locate(path, offset).Source + "\n"
					}
				})
			}
			if strings.Contains(quoted, "hunter2") || !strings.Contains(quoted, "shown") {
				t.Errorf("quoted:\n%s", quoted)
			}
		})
	}
}
