package view

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// group merges sections that are identical apart from the names and namespaces of their instances.
func group(all []section) []section {
	nameWords := map[string]bool{}
	for _, s := range all {
		for word := range words(s.instance.Instance) {
			nameWords[word] = true
		}
	}
	var groups []section
	candidates := map[string][]int{} // indexes into groups, by fingerprint
	for _, s := range all {
		fingerprint := s.fingerprint(nameWords)
		if i := slices.IndexFunc(candidates[fingerprint], func(g int) bool { return s.sameChange(groups[g]) }); i >= 0 {
			first := &groups[candidates[fingerprint][i]]
			first.others = append(first.others, s.instance.Instance)
		} else {
			candidates[fingerprint], groups = append(candidates[fingerprint], len(groups)), append(groups, s)
		}
	}
	return groups
}

// fingerprint returns a key that is equal for sections with the same change, so that not every pair has to be compared.
func (s section) fingerprint(nameWords map[string]bool) string {
	var b strings.Builder
	for _, l := range s.lines {
		for word := range words(l.text + " " + l.fullNote()) {
			b.WriteString(when(!nameWords[word], word))
		}
	}
	return b.String()
}

func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordPart(r) })
}

func (s section) sameChange(other section) bool {
	a, b := s.instance, other.instance
	if a.Graph != b.Graph || a.Message != b.Message || a.OnPromotion != b.OnPromotion || a.OnPromotion && a.Revision != b.Revision || (a.Parent == "") != (b.Parent == "") ||
		len(s.lines) != len(other.lines) || len(a.Objects) != len(b.Objects) {
		return false
	}
	for i := range a.Objects {
		if a.Objects[i].Node != b.Objects[i].Node {
			return false
		}
	}
	namespaceA, nameA := splitInstance(a.Instance)
	namespaceB, nameB := splitInstance(b.Instance)
	names := renaming{{nameA, nameB}, {namespaceA, namespaceB}}
	return slices.EqualFunc(s.lines, other.lines, func(x, y line) bool {
		return x.marker == y.marker && names.equivalent(x.text, y.text) && names.equivalent(x.fullNote(), y.fullNote())
	})
}

// A renaming lists pairs of words, such as the names of two instances, that count as equal when two texts are compared.
type renaming [][2]string

// equivalent reports whether a and b differ only where a has the first word of a pair and b has the second. Replacing each name with
// a placeholder would not work: the instance shop may run the same image shop:1.0 as all the others.
func (r renaming) equivalent(a, b string) bool {
	atWordStart := true
	for a != b {
		if atWordStart {
			if i := slices.IndexFunc(r, func(pair [2]string) bool {
				return pair[0] != pair[1] && startsWithWord(a, pair[0]) && startsWithWord(b, pair[1])
			}); i >= 0 {
				a, b, atWordStart = a[len(r[i][0]):], b[len(r[i][1]):], false
				continue
			}
		}
		c, size := utf8.DecodeRuneInString(a)
		if a == "" || !strings.HasPrefix(b, a[:size]) {
			return false
		}
		a, b, atWordStart = a[size:], b[size:], !isWordPart(c)
	}
	return true
}

func startsWithWord(text, word string) bool {
	rest, ok := strings.CutPrefix(text, word)
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && word != "" && !isWordPart(next)
}

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
