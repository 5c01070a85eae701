// Package nesting decides how far a command follows instances that are children of other instances.
package nesting

import (
	"fmt"
	"sync/atomic"
)

// The limits of a descent. A depth limit alone is not enough, because instances can multiply at every level.
const (
	maxDepth = 16
	// maxNew limits the instances that do not exist yet, not counting the outermost instance's own children.
	maxNew = 5000
)

// ErrLimit means that a descent has stopped at a limit.
var ErrLimit = fmt.Errorf("nests graphs past the limit of %d levels or %d new instances", maxDepth, maxNew)

// A Descent counts the nested instances that a command has entered. The zero value is ready for concurrent use.
type Descent struct {
	// Shallow enters an instance's own children, and nothing below them.
	Shallow bool
	// created counts the entered instances that do not exist. tooDeep counts the new instances that exceeded maxDepth.
	created, tooDeep atomic.Int64
}

// Enters reports whether to follow a nested instance whose parent is at depth. The outermost instance has depth 0.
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

// Overran reports whether there are too many new instances, or more than one branch has exceeded the depth limit.
// The answer does not depend on the order of the calls to Enters, but the set of instances entered until then does.
func (d *Descent) Overran() bool { return d.tooDeep.Load() > 1 || d.created.Load() > maxNew }
