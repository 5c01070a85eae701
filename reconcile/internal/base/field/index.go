package field

import "iter"

// An Index finds the paths of a list that lie at, above or below another, without going through the list.
type Index struct {
	// positions holds those of the paths that end here.
	positions []int
	below     map[Step]*Index
}

// NewIndex indexes some paths.
func NewIndex(paths []Path) *Index { return IndexBy(paths, func(p Path) Path { return p }) }

// IndexBy indexes a list by a path of each item.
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

// Overlaps reports whether one of the paths contains p, or lies in it.
func (x *Index) Overlaps(p Path) bool {
	return !x.overlapping(p, func(int) bool { return false })
}

// Overlapping yields the positions of the paths that contain p or lie in it, in no order.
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
