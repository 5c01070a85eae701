package pass

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// Memory is what one pass over an instance leaves for the next. It avoids repeated requests and events,
// distinguishes drift from a new desired state, slows down write loops, and remembers children that lost their
// labels or were created for a deleted instance. A restart loses only that: all other state is in the cluster.
type Memory struct {
	// reported holds the causes of the lasting conditions that the last pass found, so that they are not reported again.
	reported *once.Set[string]
	// busySince is when the instance stopped being ready. It is zero while the instance is ready.
	busySince time.Time
	// degraded holds the last failure that was reported for each member that has not been healthy since.
	degraded map[api.ObjectRef]assess.Obstacle
	churn    churn
	// contested is the child over which a draft has met another reconciler, or nil.
	contested atomic.Pointer[api.ObjectRef]
	children  childMemories
	creates   *createLog
	loan      loanMemory
	deletion  deletionMemory
	// unfamiliar is set if another process has reconciled the instance, until a pass finds no child that the informers miss.
	unfamiliar bool
	// unanswered is the resourceVersion precondition of the last pass's write to the instance, if that write got no answer.
	unanswered string
	// secrets holds the current values of the instance's Secrets, followed by some of their former values.
	secrets []any
}

// formerSecrets bounds the values that stay masked after their Secret has changed.
const formerSecrets = 16

// NewMemory returns the memory for an instance's first pass. It takes over the open creates from
// earlier, which is the memory of a previous instance with the same name. Both arguments may be nil.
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

// HasOpenCreates reports whether a create may have succeeded, or may still succeed, after its instance was deleted.
func (m *Memory) HasOpenCreates() bool { return m != nil && len(m.creates.open) > 0 }

// OutlastsInstance reports whether the instance still needs passes after it has left the caches.
func (m *Memory) OutlastsInstance() bool {
	return m != nil && (m.HasOpenCreates() || m.loan.requested || m.deletion.last != nil)
}

// HasRequestedLoan reports whether this run may have written its loan annotation to the instance.
func (m *Memory) HasRequestedLoan() bool { return m != nil && m.loan.requested }

// HoldsLoan reports whether the last pass found the instance borrowed by this run.
func (m *Memory) HoldsLoan() bool { return m != nil && m.loan.taken && m.loan.lost == "" }

// known returns the children that earlier passes have seen or tried to create.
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

func (m *Memory) markBusy(since time.Time) {
	if m.busySince.IsZero() {
		m.busySince = since
	}
}

// childMemories implements [assess.Recall]. It is used concurrently only during a walk.
type childMemories struct {
	mu    sync.Mutex
	byKey map[object.Key]*childMemory
}

// of returns a child's memory, and creates it if needed. Only the goroutine that handles the child may use the result.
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

// disableReclaim stops children from being reclaimed if they lose their labels before the next walk.
func (m *childMemories) disableReclaim() {
	for _, child := range m.byKey {
		child.node = ""
	}
}

func (m *childMemories) forgetRefusals() {
	for _, child := range m.byKey {
		child.refusal = nil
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
	// digest identifies the last desired state, and uid the live object. version is its resourceVersion when it was last in sync.
	digest  uint64
	uid     types.UID
	version string
	recipe  assess.Recipe
	// node is the child's node id. It is set while the object should be reclaimed if it loses its labels.
	node string
	// expected holds the differences that appeared when the desired state changed, and so are not drift.
	expected valueSet
	// If the server stores something other than what we apply, stored is the digest of the stored content,
	// and rewrites holds the values that the server changed.
	stored   uint64
	rewrites valueSet
	// tried identifies the desired and the live content that a dry run has last shown to differ.
	tried [2]uint64

	// drift is what was last reported and is not yet repaired, or nil.
	drift   *openDrift
	rivalry rivalry
	refusal *refusal
}

// A refusal is a permanent error from an apply. The apply is not retried until the desired or the live
// content changes. A change to the status does not count.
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

// setDesired records the child's desired state. If that has changed, it forgets how the server stored the previous desired state.
func (m *childMemory) setDesired(child *assess.Child) {
	if m.digest != child.Digest() {
		m.digest, m.version, m.stored, m.rewrites = child.Digest(), "", 0, nil
	}
}

func (m *childMemory) markInSync(child *assess.Child, live *unstructured.Unstructured) {
	m.setDesired(child)
	m.node, m.recipe = child.Node().ID, child.Recipe()
	m.uid, m.version, m.expected, m.refusal = live.GetUID(), live.GetResourceVersion(), nil, nil
}

// recordApplied records the reply to an apply as the state that is in sync, including any values that the server rewrote.
func (m *childMemory) recordApplied(child *assess.Child, reply *unstructured.Unstructured) {
	m.markInSync(child, reply)
	m.stored, m.rewrites = 0, nil
	if comparison := child.Applier().Compare(child.Desired(), reply.Object); !comparison.InSync {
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
