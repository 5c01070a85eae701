package expr

import (
	"slices"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"
)

// An insert is one ${...} of a value, and the ids of its nodes in the program.
type insert struct {
	code  Mention
	nodes []int64
}

// HasSeveralParts reports whether the value holds more than one ${...}.
func (x *Expression) HasSeveralParts() bool { return len(x.inserts) > 1 }

// insertsOf sorts the nodes of a tree under the expressions that they were parsed from.
func insertsOf(src source, tree *ast.AST) (inserts []insert) {
	if len(src.segments) == 1 {
		return nil
	}
	var starts []int32 // in code points, as CEL counts
	from, at := 0, int32(0)
	for i, s := range src.segments {
		if s.code {
			at, from = at+int32(utf8.RuneCountInString(src.text[from:src.starts[i]])), src.starts[i]
			inserts, starts = append(inserts, insert{code: Mention{s.text, s.offset}}), append(starts, at)
		}
	}
	for id, span := range tree.SourceInfo().OffsetRanges() {
		after, _ := slices.BinarySearch(starts, span.Start+1)
		if i := after - 1; i >= 0 && int(span.Start-starts[i]) < utf8.RuneCountInString(inserts[i].code.Name) {
			inserts[i].nodes = append(inserts[i].nodes, id)
		}
	}
	return inserts
}
