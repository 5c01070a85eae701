package expr

import (
	"slices"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"
)

// An interpolation is one ${...} of a value, and the ids of its AST nodes.
type interpolation struct {
	code  Mention
	nodes []int64
}

// HasSeveralParts reports whether the value holds more than one ${...}.
func (x *Expression) HasSeveralParts() bool { return len(x.interpolations) > 1 }

// interpolationsOf groups the nodes of an AST by the ${...} that they were parsed from.
func interpolationsOf(src source, tree *ast.AST) (interpolations []interpolation) {
	if len(src.segments) == 1 {
		return nil
	}
	var starts []int32 // in code points, as CEL counts
	from, at := 0, int32(0)
	for i, s := range src.segments {
		if s.code {
			at, from = at+int32(utf8.RuneCountInString(src.text[from:src.starts[i]])), src.starts[i]
			interpolations, starts = append(interpolations, interpolation{code: Mention{s.text, s.offset}}), append(starts, at)
		}
	}
	for id, span := range tree.SourceInfo().OffsetRanges() {
		after, _ := slices.BinarySearch(starts, span.Start+1)
		if i := after - 1; i >= 0 && int(span.Start-starts[i]) < utf8.RuneCountInString(interpolations[i].code.Name) {
			interpolations[i].nodes = append(interpolations[i].nodes, id)
		}
	}
	return interpolations
}
