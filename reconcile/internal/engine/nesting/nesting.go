// Package nesting decides how far a command follows instances that are children of other instances.
package nesting

import (
	"fmt"
	"sync/atomic"
)

// The limits of a descent. Where each instance holds several more, they multiply with every level.
const (
	maxDepth = 16
	// maxNew counts the instances that do not exist yet, below an instance's own children.
	maxNew = 5000
)

// ErrLimit says that a descent has stopped.
var ErrLimit = fmt.Errorf("nests graphs past the limit of %d levels or %d new instances", maxDepth, maxNew)

// A Descent counts what has been entered below some instances. The zero value is ready to use, by several goroutines at once.
type Descent struct {
	// Shallow enters an instance's own children, and nothing below them.
	Shallow bool
	// created counts the instances that do not exist, and tooDeep those that were refused for their depth.
	created, tooDeep atomic.Int64
}

// Enters reports whether to look into a child of an instance at some depth. The outermost instance has depth 0.
func (d *Descent) Enters(depth int, exists bool) bool {
	switch {
	case depth == 0:
		return true
	case d.Shallow || d.Overran():
		return false
	case depth >= maxDepth && !exists:
		d.tooDeep.Add(1)
	case !exists:
		d.created.Add(1)
	}
	return depth < maxDepth
}

// Overran reports whether there are too many new instances, or several branches have no end in sight.
// That does not depend on the order of the calls, but what was entered until then does.
func (d *Descent) Overran() bool { return d.tooDeep.Load() > 1 || d.created.Load() > maxNew }
