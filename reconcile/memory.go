package reconcile

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// memory is what one pass over an instance leaves for the next. It saves
// requests and repeated rows; losing it loses nothing else.
type memory struct {
	// unsettled asks for another pass, after one that may have missed a change.
	unsettled atomic.Bool
	// said holds the standing rows: those that the last pass had reason to show.
	said map[string]bool
	// busySince is when the instance last stopped being ready, or zero if it is.
	busySince time.Time
	churn     churn

	mu       sync.Mutex
	children map[objectKey]*childMemory
}

func newMemory() *memory {
	return &memory{children: map[objectKey]*childMemory{}, busySince: time.Now()}
}

// of returns a child's memory, which only the visitor of that child may use.
func (m *memory) of(key objectKey) *childMemory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.children[key] == nil {
		m.children[key] = &childMemory{}
	}
	return m.children[key]
}

// keepOnly forgets the children that a walk no longer reaches.
func (m *memory) keepOnly(w walked) {
	maps.DeleteFunc(m.children, func(key objectKey, _ *childMemory) bool { return w.findings[key] == nil })
}

// waiveClaims lets the children go that lose their labels before the next walk.
func (m *memory) waiveClaims() {
	for _, child := range m.children {
		child.node = ""
	}
}

// forgetRefusals lets the next pass try again what was refused for good.
func (m *memory) forgetRefusals() {
	for _, child := range m.children {
		child.refusal = nil
	}
}

type childMemory struct {
	// What we last wanted of which object, and its version if it was in sync.
	digest  uint64
	uid     types.UID
	version string
	// node is set while the object is one to reclaim if it loses its labels.
	node string
	// expected holds the differences that came with that wish, and so are not drift.
	expected valueSet
	// Where the server does not store what we send: the digest of what it
	// stored, and of each value that it rewrote.
	stored   uint64
	rewrites valueSet

	// drift is what was last reported and is not yet repaired, or nil.
	drift   *standingDrift
	rivalry rivalry
	refusal *refusal
}

// A refusal is a permanent error, which stands until the desired or the live
// content changes. A new status is no reason to try again.
type refusal struct {
	desired, live uint64
	err           error
}

func (m *childMemory) refused(f *finding) error {
	if r := m.refusal; r != nil && r.desired == f.digest && r.live == contentDigest(f.kind(), f.live) {
		return r.err
	}
	return nil
}

// contentDigest is zero for a nil object.
func contentDigest(kind *kinds.Kind, object *unstructured.Unstructured) uint64 {
	if object == nil {
		return 0
	}
	return digest(delta.Content(kind, object.Object))
}

func versionOf(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return object.GetResourceVersion()
}

// A valueSet holds the digests of live values, by path.
type valueSet map[string]uint64

func liveValues(changes []delta.Change) valueSet {
	values := make(valueSet, len(changes))
	for _, change := range changes {
		values[change.Path.String()] = digest(change.Live)
	}
	return values
}

func (v valueSet) has(change delta.Change) bool {
	if len(v) == 0 {
		return false
	}
	value, found := v[change.Path.String()]
	return found && value == digest(change.Live)
}

// confirms reports whether the child is as it was when it was last in sync.
func (m *childMemory) confirms(f *finding) bool {
	if m.digest != f.digest || m.uid != f.live.GetUID() {
		return false
	}
	return m.version == versionOf(f.live) || m.stored != 0 && m.stored == contentDigest(f.kind(), f.live)
}

// isRewrite recognises the differences that the server made on the way in.
func (m *childMemory) isRewrite(f *finding) func(delta.Change) bool {
	return func(change delta.Change) bool { return m.digest == f.digest && m.rewrites.has(change) }
}

// want notes what the graph declares now, which voids what the server said of the last wish.
func (m *childMemory) want(f *finding) {
	if m.digest != f.digest {
		m.digest, m.version, m.stored, m.rewrites = f.digest, "", 0, nil
	}
}

// settle notes that live is in sync with the child.
func (m *childMemory) settle(f *finding, live *unstructured.Unstructured) {
	m.want(f)
	m.node = f.child.Node.ID
	m.uid, m.version, m.expected, m.refusal = live.GetUID(), versionOf(live), nil, nil
}

// learn takes the server's reply to an apply as the meaning of in sync.
func (m *childMemory) learn(f *finding, reply *unstructured.Unstructured) {
	m.settle(f, reply)
	m.stored, m.rewrites = 0, nil
	if comparison := childApplier(f.kind()).Compare(f.desired, reply.Object); !comparison.InSync {
		m.stored, m.rewrites = contentDigest(f.kind(), reply), liveValues(comparison.Changes)
	}
}
