package offline

import (
	"fmt"
	"sync/atomic"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// maxForeseen bounds the instances below an instance's own children that a plan makes up.
const maxForeseen = 5000

// A Descent bounds how far a plan goes into the instances below one. Where each holds several
// more, they multiply with every level. It is safe for concurrent use.
type Descent struct {
	// Shallow leaves out all that lies below the instance's own nested ones.
	Shallow bool
	// foreseen counts the instances that do not exist, and cutOff those of them that lie too deep.
	foreseen, cutOff atomic.Int64
}

// Enters reports whether to look into a child of an instance at some depth, where the outermost has 0.
func (d *Descent) Enters(depth int, exists bool) bool {
	switch {
	case depth == 0:
		return true
	case d.Shallow || d.Overran():
		return false
	case depth >= assess.MaxNesting && !exists:
		d.cutOff.Add(1)
	case !exists:
		d.foreseen.Add(1)
	}
	return depth < assess.MaxNesting
}

// Overran reports whether there are too many, or several branches have no end in sight. That does not depend
// on the order of the calls. What was entered until then does, so the work must be done again, shallow.
func (d *Descent) Overran() bool { return d.cutOff.Load() > 1 || d.foreseen.Load() > maxForeseen }

// ShallowNote says what a shallow descent has left out.
func ShallowNote(instance object.Key) string {
	return fmt.Sprintf("%s %s nests graphs past the limit of %d levels or %d new instances, so only the first level below it was planned",
		instance.Kind.Kind, instance, assess.MaxNesting, maxForeseen)
}
