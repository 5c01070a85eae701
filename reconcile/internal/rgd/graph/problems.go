package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// mistake records an error for the value at a path, and returns it so that the caller can add details.
func (c *compiler) mistake(at field.Path, format string, args ...any) *Problem {
	p := c.warning(at, format, args...)
	p.Warning, c.reported[at.String()] = false, true
	return p
}

func (c *compiler) warning(at field.Path, format string, args ...any) *Problem {
	p := &Problem{Warning: true, Path: at, Node: c.nodeAt(at), Message: fmt.Sprintf(format, args...)}
	c.problems = append(c.problems, p)
	return p
}

// noteUse warns of the kro versions that object to a feature, and returns those that accept the definition despite it.
// It is an error only if the only version checked refuses it.
func (c *compiler) noteUse(f dialect.Feature, at field.Path, offset int, use string) []*dialect.Dialect {
	return c.noteUseBy(c.options.KroVersions, f, at, offset, use)
}

// noteUseBy is like noteUse, for some of the versions that are checked.
func (c *compiler) noteUseBy(versions []*dialect.Dialect, f dialect.Feature, at field.Path, offset int, use string) (accepting []*dialect.Dialect) {
	byObjection := map[string]*Problem{}
	for _, kro := range versions {
		objection, refused := kro.Objection(f, use)
		if !refused {
			accepting = append(accepting, kro)
		}
		if objection == "" {
			continue
		}
		if byObjection[objection] == nil {
			byObjection[objection] = c.warning(at, "")
		}
		p := byObjection[objection]
		p.KroVersions = append(p.KroVersions, kro)
		p.Message = dialect.Describe(p.KroVersions) + " " + objection
		p.Warning, p.Offset, p.Refused, p.Feature = !refused || len(c.options.KroVersions) > 1, offset, refused, f
	}
	return accepting
}

func (c *compiler) needsGate(at field.Path, offset int, accepts, gate string) {
	p := c.warning(at, "%s only with its feature gate %s, which is off by default", accepts, gate)
	p.Offset, p.Gate = offset, gate
}

// missing reports that the mapping at a path lacks a key, unless a wrong type or a misspelling has already been reported there.
func (c *compiler) missing(at field.Path, key, format string, args ...any) {
	if !c.reported[at.Key(key).String()] && !c.malformed(at) {
		c.problems = append(c.problems, &Problem{Path: at, Offset: -1, Node: c.nodeAt(at), Message: fmt.Sprintf(format, args...)})
	}
}

// malformed reports whether a mistake has been reported for the value at a path, or for one of its parents.
func (c *compiler) malformed(at field.Path) bool {
	for i := range at {
		if c.reported[at[:i+1].String()] {
			return true
		}
	}
	return false
}

func (c *compiler) nodeAt(at field.Path) string {
	if at.HasPrefix(schemaPath) {
		return instanceVariable
	}
	if !at.HasPrefix(resourcesPath) || len(at) == len(resourcesPath) {
		return ""
	}
	resource, _ := at[:len(resourcesPath)+1].Get(c.rgd)
	return cmp.Or(field.At[string](resource, "id"), at[1:len(resourcesPath)+1].String())
}

func (c *compiler) failed() bool {
	return slices.ContainsFunc(c.problems, func(p *Problem) bool { return !p.Warning })
}

// sortedProblems returns the problems in the order in which the fields of a definition are usually written.
func (c *compiler) sortedProblems() []Problem {
	problems := mapped(c.problems, func(p *Problem) Problem { return *p })
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(slices.CompareFunc(a.Path, b.Path, compareSteps), cmp.Compare(a.Offset, b.Offset))
	})
	return problems
}

var leadingKeys = []string{"id", "apiVersion", "kind", "metadata", "schema", "includeWhen", "readyWhen", "forEach"}

func compareSteps(a, b field.Step) int {
	rank := func(s field.Step) int {
		if i := slices.Index(leadingKeys, s.Key); i >= 0 {
			return i
		}
		return len(leadingKeys)
	}
	return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Key, b.Key))
}
