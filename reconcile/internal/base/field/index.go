package field

import "iter"

// An Index is a trie over a list of paths. It finds the paths at, above or below a given path without scanning the list.
type Index struct {
	// positions holds the list positions of the paths that end at this node.
	positions []int
	below     map[Step]*Index
}

// NewIndex returns an index of paths.
func NewIndex(paths []Path) *Index { return IndexBy(paths, func(p Path) Path { return p }) }

// IndexBy returns an index of items by the path that the function returns for each.
func IndexBy[T any](items []T, path func(T) Path) *Index {
	root := &Index{}
	for i, item := range items {
		x := root
		for _, step := range path(item) {
			if x.below == nil {
				x.below = map[Step]*Index{}
			}
			if x.below[step] == nil {
				x.below[step] = &Index{}
			}
			x = x.below[step]
		}
		x.positions = append(x.positions, i)
	}
	return root
}

// At returns the positions of the paths that equal p, in order.
func (x *Index) At(p Path) []int {
	for _, step := range p {
		if x = x.below[step]; x == nil {
			return nil
		}
	}
	return x.positions
}

// Covers reports whether p is one of the paths, or lies below one.
func (x *Index) Covers(p Path) bool {
	for _, step := range p {
		if len(x.positions) > 0 {
			return true
		}
		if x = x.below[step]; x == nil {
			return false
		}
	}
	return len(x.positions) > 0
}

// Overlaps reports whether any indexed path is at, above or below p.
func (x *Index) Overlaps(p Path) bool {
	return !x.overlapping(p, func(int) bool { return false })
}

// Overlapping yields the positions of the paths at, above or below p, in no particular order.
func (x *Index) Overlapping(p Path) iter.Seq[int] {
	return func(yield func(int) bool) { x.overlapping(p, yield) }
}

func (x *Index) overlapping(p Path, yield func(int) bool) (goOn bool) {
	for _, i := range x.positions {
		if !yield(i) {
			return false
		}
	}
	if len(p) > 0 {
		next := x.below[p[0]]
		return next == nil || next.overlapping(p[1:], yield)
	}
	for _, next := range x.below {
		if !next.overlapping(nil, yield) {
			return false
		}
	}
	return true
}
