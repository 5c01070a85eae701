package load

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	maxDepth = 200
	// valueCost is how many bytes each value counts against the size limit, in addition to its text. A parsed value takes far more
	// memory than its two or three bytes of source.
	valueCost = 16
)

// A budget is what remains of the size limit.
type budget struct {
	limit, left int
}

func (in *Input) newBudget() budget {
	// The cap keeps sums of two sizes from overflowing.
	limit := min(cmp.Or(in.LimitMiB, DefaultLimitMiB), math.MaxInt>>22) << 20
	return budget{limit: limit, left: limit}
}

// spend subtracts n bytes from the budget. It returns false, and subtracts nothing, if fewer are left.
func (b *budget) spend(n int) bool {
	if n > b.left {
		return false
	}
	b.left -= n
	return true
}

func (b *budget) exceeded(at api.Position, what string) *api.Diagnostic {
	return errorAt(at, fmt.Sprintf("%s the input size limit of %d MiB; raise it with --input-limit", what, b.limit>>20), "")
}

// checkDensity rejects a document whose text is small but holds so many values that parsing it would use too much memory.
func (b *budget) checkDensity(s *source) *api.Diagnostic {
	values := 0
	for _, opener := range []string{",", "[", "{", ": ", ":\n", "- ", "-\n", "? ", "?\n"} {
		values += strings.Count(s.text, opener)
	}
	if values <= b.limit/valueCost {
		return nil
	}
	return b.exceeded(s.at(1, 0), fmt.Sprintf("the document has more than %d values, which is the most allowed by", b.limit/valueCost))
}

// admit charges a file that kustomize is about to parse, with its aliases expanded. Other mistakes are for kustomize to report.
func (b *budget) admit(f file) *api.Diagnostic {
	if !b.spend(len(f.data)) {
		return b.exceeded(api.Position{File: f.name}, "the input is larger than")
	}
	sources, _ := split(f)
	for _, s := range sources {
		if !strings.Contains(s.text, "*") {
			continue
		}
		if root, err := s.tree(); err == nil && root != nil {
			if _, problem := (&sizeChecker{source: s, budget: b, anchors: map[*yaml.Node]extent{}}).measure(root, 0); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func tooDeep(at api.Position) *api.Diagnostic {
	return errorAt(at, fmt.Sprintf("nested deeper than the nesting depth limit of %d levels", maxDepth), "")
}

// An extent is the size and height of a node with its aliases expanded.
type extent struct {
	size, height int
}

// A sizeChecker checks the size and depth that a document would have with its aliases expanded, without expanding them.
type sizeChecker struct {
	source  *source
	budget  *budget
	anchors map[*yaml.Node]extent
}

func (g *sizeChecker) measure(n *yaml.Node, depth int) (extent, *api.Diagnostic) {
	if depth > maxDepth {
		return extent{}, tooDeep(g.source.at(n.Line, n.Column))
	}
	if n.Kind == yaml.AliasNode {
		return g.expand(n, depth)
	}
	total := extent{size: valueCost + len(n.Value)}
	for _, child := range n.Content {
		e, problem := g.measure(child, depth+1)
		if problem != nil {
			return extent{}, problem
		}
		total = extent{size: total.size + e.size, height: max(total.height, e.height+1)}
	}
	if n.Anchor != "" {
		g.anchors[n] = total
	}
	return total, nil
}

func (g *sizeChecker) expand(alias *yaml.Node, depth int) (extent, *api.Diagnostic) {
	at := g.source.at(alias.Line, alias.Column)
	e, complete := g.anchors[alias.Alias]
	switch {
	case !complete:
		return e, errorAt(at, "this alias refers to a value that contains it", "")
	case depth+e.height > maxDepth:
		return e, tooDeep(at)
	case !g.budget.spend(e.size):
		return e, g.budget.exceeded(at, "alias expansion goes past")
	}
	return e, nil
}
