package pass

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// Memory is what one pass over an instance leaves for the next. It saves requests
// and repeated rows, tells drift from a new wish, brakes loops, and knows a child
// that has lost its labels or was made for nobody. A restart loses those; all else is in the cluster.
type Memory struct {
	// reported holds the causes of the rows that the last pass had reason to show.
	reported *once.Set[string]
	// busySince is when the instance last stopped being ready, or zero if it is.
	busySince time.Time
	churn     churn
	children  childMemories
	creates   *createLog
	loan      loanMemory
	deletion  deletionMemory
	// walk is the last one, if it was large.
	walk *assess.Walk
	// unfamiliar is as in [cluster.Reader], until the members have been looked for.
	unfamiliar bool
	// unanswered is as in [Result].
	unanswered string
	// secrets holds the values of the instance's Secrets, and a few that they had before.
	secrets []any
}

// formerSecrets bounds the values that stay masked after their Secret has changed.
const formerSecrets = 16

// NewMemory returns the memory of an instance that has had no pass. Live may be nil. The memory
// of an earlier instance of that name, which may be nil too, leaves it the creates to look after.
func NewMemory(live *unstructured.Unstructured, earlier *Memory) *Memory {
	m := &Memory{
		busySince: time.Now(), children: childMemories{byKey: map[object.Key]*childMemory{}},
		creates: &createLog{}, unfamiliar: object.Unwrap(live)["status"] != nil,
	}
	if earlier != nil {
		m.creates = earlier.creates
	}
	return m
}

// HasOpenCreates reports whether a child may be made, or have been, for an instance that is
// gone. The memory must then outlast the instance, and get passes.
func (m *Memory) HasOpenCreates() bool { return m != nil && len(m.creates.open) > 0 }

// OutlastsInstance reports whether passes have work left once the instance is out of the caches.
func (m *Memory) OutlastsInstance() bool {
	return m != nil && (m.HasOpenCreates() || m.loan.asked || m.deletion.last != nil)
}

// HasAskedForLoan reports whether the instance may have an annotation of this run's.
func (m *Memory) HasAskedForLoan() bool { return m != nil && m.loan.asked }

// HoldsLoan reports whether the last pass found it borrowed by this run.
func (m *Memory) HoldsLoan() bool { return m != nil && m.loan.taken && m.loan.lost == "" }

// known returns the children that passes have seen or sent.
func (m *Memory) known() []object.Key {
	keys := m.creates.children(func(*create) bool { return true })
	for key, child := range m.children.byKey {
		if child.uid != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func (m *Memory) noteSecrets(present []any) {
	if slices.Equal(present, m.secrets[:min(len(present), len(m.secrets))]) {
		return
	}
	isPresent := map[any]bool{}
	for _, value := range present {
		isPresent[value] = true
	}
	former := slices.DeleteFunc(slices.Clone(m.secrets), func(value any) bool { return isPresent[value] })
	m.secrets = slices.Concat(present, former[:min(len(former), formerSecrets)])
}

// largeWalk is the number of children from which it is worth the memory not to render them again.
const largeWalk = 100

func (m *Memory) noteWalk(w *assess.Walk) {
	m.walk = nil
	if len(w.Children) >= largeWalk {
		m.walk = w
	}
}

// ForgetRefusals lets the next pass try again what was refused for good.
func (m *Memory) ForgetRefusals() {
	for _, child := range m.children.byKey {
		child.refusal = nil
	}
}

func (m *Memory) markBusy(since time.Time) {
	if m.busySince.IsZero() {
		m.busySince = since
	}
}

// childMemories is a pass's [assess.Recall]. Only during a walk is it used concurrently.
type childMemories struct {
	mu    sync.Mutex
	byKey map[object.Key]*childMemory
}

// of returns a child's memory, which only whoever looks at that child may use.
func (m *childMemories) of(key object.Key) *childMemory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey[key] == nil {
		m.byKey[key] = &childMemory{}
	}
	return m.byKey[key]
}

// keepOnly forgets the children that a walk no longer reaches.
func (m *childMemories) keepOnly(w *assess.Walk) {
	maps.DeleteFunc(m.byKey, func(key object.Key, _ *childMemory) bool { return w.Child(key) == nil })
}

// waiveClaims lets the children go that lose their labels before the next walk.
func (m *childMemories) waiveClaims() {
	for _, child := range m.byKey {
		child.node = ""
	}
}

func (m *childMemories) DigestOf(child *assess.Child) uint64 {
	if known := m.of(child.Key); known.version != "" && known.version == object.Version(child.Live) && known.uid == child.Live.GetUID() && known.recipe == child.Recipe() {
		return known.digest
	}
	return 0
}

func (m *childMemories) Confirms(child *assess.Child) bool {
	known := m.of(child.Key)
	if known.uid != child.Live.GetUID() || known.digest != child.Digest() {
		return false
	}
	return known.version == object.Version(child.Live) || known.stored != 0 && known.stored == contentDigest(child.Kind(), child.Live)
}

func (m *childMemories) IsRewrite(child *assess.Child, change delta.Change) bool {
	known := m.of(child.Key)
	return known.rewrites.has(change) && known.digest == child.Digest()
}

func (m *childMemories) Managed(child *assess.Child) bool {
	return m.of(child.Key).uid == child.Live.GetUID()
}

type childMemory struct {
	// What we last wanted of which object, and its version if it was in sync.
	digest  uint64
	uid     types.UID
	version string
	recipe  assess.Recipe
	// node is set while the object is one to reclaim if it loses its labels.
	node string
	// expected holds the differences that came with that wish, and so are not drift.
	expected valueSet
	// Where the server does not store what we send: the digest of what it
	// stored, and of each value that it rewrote.
	stored   uint64
	rewrites valueSet

	// drift is what was last reported and is not yet repaired, or nil.
	drift   *openDrift
	rivalry rivalry
	refusal *refusal
}

// A refusal is a permanent error, which stands until the desired or the live
// content changes. A new status is no reason to try again.
type refusal struct {
	desired, live uint64
	err           error
}

func (m *childMemory) refused(child *assess.Child) error {
	if r := m.refusal; r != nil && r.desired == child.Digest() && r.live == contentDigest(child.Kind(), child.Live) {
		return r.err
	}
	return nil
}

// want notes what the graph declares now, which voids what the server said of the last wish.
func (m *childMemory) want(child *assess.Child) {
	if m.digest != child.Digest() {
		m.digest, m.version, m.stored, m.rewrites = child.Digest(), "", 0, nil
	}
}

// markInSync notes that live is in sync with the child.
func (m *childMemory) markInSync(child *assess.Child, live *unstructured.Unstructured) {
	m.want(child)
	m.node, m.recipe = child.Node().ID, child.Recipe()
	m.uid, m.version, m.expected, m.refusal = live.GetUID(), live.GetResourceVersion(), nil, nil
}

// learn takes the server's reply to an apply as the meaning of in sync.
func (m *childMemory) learn(child *assess.Child, reply *unstructured.Unstructured) {
	m.markInSync(child, reply)
	m.stored, m.rewrites = 0, nil
	if comparison := assess.ChildApplier(child.Kind()).Compare(child.Desired(), reply.Object); !comparison.InSync {
		m.stored, m.rewrites = contentDigest(child.Kind(), reply), liveValues(comparison.Changes)
	}
}

// contentDigest is zero for a nil object.
func contentDigest(kind *kinds.Kind, live *unstructured.Unstructured) uint64 {
	if live == nil {
		return 0
	}
	return object.Digest(delta.Content(kind, live.Object))
}

// A valueSet holds the digests of live values, by path.
type valueSet map[string]uint64

func liveValues(changes []delta.Change) valueSet {
	values := make(valueSet, len(changes))
	for _, change := range changes {
		values[change.Path.String()] = object.Digest(change.Live)
	}
	return values
}

func (v valueSet) has(change delta.Change) bool {
	if len(v) == 0 {
		return false
	}
	value, found := v[change.Path.String()]
	return found && value == object.Digest(change.Live)
}
