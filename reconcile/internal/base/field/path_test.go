package field

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestString(t *testing.T) {
	for want, path := range map[string]Path{
		``:                         nil,
		`spec.containers[0].image`: Keys("spec", "containers").Index(0).Key("image"),
		`metadata.labels["app.kubernetes.io/name"]`: Keys("metadata", "labels", "app.kubernetes.io/name"),
		`data.my-key_1`:  Keys("data", "my-key_1"),
		`data.0`:         Keys("data", "0"),
		`data[""]`:       Keys("data", ""),
		`["a.b"].c`:      Keys("a.b", "c"),
		`[1][2]`:         Path{}.Index(1).Index(2),
		`data["\x1b[m"]`: Keys("data", "\x1b[m"),
	} {
		if got := path.String(); got != want {
			t.Errorf("String() = %s, want %s", got, want)
		}
	}
}

func TestExtendingLeavesThePathAlone(t *testing.T) {
	parent := append(make(Path, 0, 4), Keys("spec")...)
	first, second := parent.Key("a"), parent.Index(1)
	if !slices.Equal(first.Segments(), []string{"spec", "a"}) || !slices.Equal(second.Segments(), []string{"spec", "1"}) {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestPrefixes(t *testing.T) {
	for _, c := range []struct {
		path, other         Path
		hasPrefix, overlaps bool
	}{
		{Keys("a", "b"), nil, true, true},
		{Keys("a", "b"), Keys("a"), true, true},
		{Keys("a", "b"), Keys("a", "b"), true, true},
		{Keys("a"), Keys("a", "b"), false, true},
		{Keys("ab"), Keys("a"), false, false},
		{Keys("a").Index(0), Keys("a", "0"), false, false},
	} {
		if c.path.HasPrefix(c.other) != c.hasPrefix || c.path.Overlaps(c.other) != c.overlaps {
			t.Errorf("%s and %s: HasPrefix %t, Overlaps %t", c.path, c.other, c.path.HasPrefix(c.other), c.path.Overlaps(c.other))
		}
	}
}

type object = map[string]any

func sample() object {
	return object{"list": []any{"x", object{"k": nil}}, "text": "t"}
}

func TestGetWithAndWithout(t *testing.T) {
	list := Keys("list")
	for _, c := range []struct {
		path          Path
		value         any
		found         bool
		with, without object
	}{
		{Keys("text"), "t", true, object{"list": sample()["list"], "text": "new"}, object{"list": sample()["list"]}},
		{list.Index(0), "x", true, object{"list": []any{"new", object{"k": nil}}, "text": "t"}, object{"list": []any{object{"k": nil}}, "text": "t"}},
		{list.Index(1).Key("k"), nil, true, object{"list": []any{"x", object{"k": "new"}}, "text": "t"}, object{"list": []any{"x", object{}}, "text": "t"}},
		{Keys("a", "b"), nil, false, object{"a": object{"b": "new"}, "list": sample()["list"], "text": "t"}, sample()},
		{list.Index(2), nil, false, sample(), sample()},
		{Keys("text").Index(0), nil, false, sample(), sample()},
	} {
		root := sample()
		if value, found := c.path.Get(root); value != c.value || found != c.found {
			t.Errorf("Get(%s) = %v, %t", c.path, value, found)
		}
		if diff := cmp.Diff([]object{c.with, c.without, sample()}, []object{c.path.With(root, "new"), c.path.Without(root), root}); diff != "" {
			t.Errorf("With(%s), Without and the original:\n%s", c.path, diff)
		}
	}
}

func TestLeaves(t *testing.T) {
	var got []string
	Leaves(sample(), func(path Path, _ any) { got = append(got, path.String()) })
	if want := []string{"list[0]", "list[1].k", "text"}; !slices.Equal(got, want) {
		t.Errorf("visited %q, want %q", got, want)
	}
}

// pathOf makes a step of each line: a position if it is all #, or else a key.
func pathOf(lines string) (path Path) {
	for line := range strings.Lines(lines) {
		if key := strings.TrimSuffix(line, "\n"); key != "" && strings.Trim(key, "#") == "" {
			path = path.Index(len(key) - 1)
		} else {
			path = path.Key(key)
		}
	}
	return path
}

func FuzzDifferentPathsReadDifferently(f *testing.F) {
	f.Add("a\nb", "a.b")
	f.Add("a\n#", "a[0]")
	f.Add("a\n#", "a\n0")
	f.Add("a.\nb.", `a."]["b.`)
	f.Add("", "\n")
	f.Add("\xff", "\ufffd")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, b := pathOf(first), pathOf(second)
		if slices.Equal(a, b) != (a.String() == b.String()) {
			t.Errorf("%#v reads %s, and %#v reads %s", a, a, b, b)
		}
	})
}

func TestHasUnknown(t *testing.T) {
	type object = map[string]any
	for _, c := range []struct {
		value any
		want  bool
	}{
		{nil, false},
		{int64(1), false},
		{"(known after apply)", false},
		{object{Unknown: "a key is no value", "list": []any{true, nil, object{}}}, false},
		{Unknown, true},
		{[]any{"a", Unknown}, true},
		{object{"a": 1.5, "b": []any{object{"c": Unknown}}}, true},
	} {
		var got bool
		if allocations := testing.AllocsPerRun(10, func() { got = HasUnknown(c.value) }); got != c.want || allocations > 0 {
			t.Errorf("HasUnknown(%q) = %t, with %v allocations", c.value, got, allocations)
		}
	}
}

func TestAt(t *testing.T) {
	root := map[string]any{"spec": map[string]any{"name": "web", "replicas": int64(2)}}
	var name string
	if allocations := testing.AllocsPerRun(10, func() { name = At[string](root, "spec", "name") }); name != "web" || allocations > 0 {
		t.Errorf("got %q with %v allocations, want web with none", name, allocations)
	}
	for _, keys := range [][]string{{"spec", "replicas"}, {"spec", "name", "below"}, {"status", "name"}} {
		if got := At[string](root, keys...); got != "" {
			t.Errorf("got %q at %v, want the zero value", got, keys)
		}
	}
}
