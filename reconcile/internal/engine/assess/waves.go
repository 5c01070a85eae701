package assess

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A wave is a group of members that are removed together: they have the same node, rank, hold and kind of removal.
type wave struct {
	members []Member
	// within holds the Namespaces and CRDs that contain the members. deletesContents is set if the wave deletes Namespaces or CRDs.
	within          map[object.Key]bool
	deletesContents bool
	// ancestors is nil if the graph no longer has the members' node.
	ancestors *ancestors
}

// ancestors holds a node's index in the graph, and a bit set of the indexes of its direct and indirect dependencies.
type ancestors struct {
	index int
	needs big.Int
}

// order splits members, given with dependents first, into waves. A Namespace or a CRD then moves
// behind its contents, and so do its dependencies. Releases wait for nothing and come first, starting
// with Namespaces and CRDs: once their contents are released, nothing shows that they must be kept.
func (r Removal) order(due []Member) []wave {
	type sort struct {
		node               string
		rank               int
		held               Hold
		release, container bool
	}
	if len(due) == 0 {
		return nil
	}
	due = slices.Clone(due)
	slices.SortStableFunc(due, func(a, b Member) int { return cmp.Compare(b.releasePriority(), a.releasePriority()) })
	var waves []wave
	places, byNode := map[sort]int{}, r.ancestorsByNode()
	for _, m := range due {
		s := sort{m.Node(), m.Rank, m.Held, m.Release != "", m.isContainer()}
		if _, found := places[s]; !found {
			places[s], waves = len(waves), append(waves, wave{within: map[object.Key]bool{}, deletesContents: m.Collateral() != "", ancestors: byNode[m.Node()]})
		}
		w := &waves[places[s]]
		w.members = append(w.members, m)
		for _, container := range containersOf(m.Kind, m.Key()) {
			w.within[container] = true
		}
	}

	ordered, placed := make([]wave, 0, len(waves)), make([]bool, len(waves))
	var place func(i int)
	place = func(i int) {
		if placed[i] {
			return
		}
		placed[i] = true
		for j, other := range waves {
			if !placed[j] && !waves[i].releases() && (!r.byStamp && other.dependsOn(waves[i]) || other.isContainedIn(waves[i])) {
				place(j)
			}
		}
		ordered = append(ordered, waves[i])
	}
	for i := range waves {
		place(i)
	}
	return ordered
}

func (m Member) releasePriority() int {
	switch {
	case m.Release == "":
		return 0
	case m.isContainer():
		return 2
	}
	return 1
}

func (r Removal) ancestorsByNode() map[string]*ancestors {
	if r.graph == nil {
		return nil
	}
	all := map[string]*ancestors{}
	for i, n := range r.graph.Nodes() {
		own := &ancestors{index: i}
		for _, id := range n.DependsOn {
			own.needs.Or(&own.needs, &all[id].needs).SetBit(&own.needs, all[id].index, 1)
		}
		all[n.ID] = own
	}
	return all
}

func (w wave) releases() bool { return w.members[0].Release != "" }

func (w wave) dependsOn(other wave) bool {
	return w.ancestors != nil && other.ancestors != nil && w.ancestors.needs.Bit(other.ancestors.index) == 1
}

func (w wave) isContainedIn(other wave) bool {
	return other.deletesContents && slices.ContainsFunc(other.members, func(m Member) bool { return w.within[m.Key()] })
}

// A Deletion is the real or predicted result of removing a member. The zero value means that the member is gone.
type Deletion struct {
	// Left is the object if it is still terminating.
	Left *unstructured.Unstructured
	Err  error
}

// Undeleted predicts the deletions of a wave without a request: only members that are already terminating remain.
func Undeleted(wave []Member) []Deletion {
	deletions := make([]Deletion, len(wave))
	for i, m := range wave {
		if object.IsDeleting(m.Live) {
			deletions[i].Left = m.Live
		}
	}
	return deletions
}

// A blockedWave is a wave whose members are not all gone.
type blockedWave struct {
	wave wave
	// hold is passed on to the waves that wait for this wave. terminating is set if its deletes were accepted.
	hold        Hold
	terminating bool
	// inUse is set if the wave stays terminating until an object that uses it is deleted.
	inUse     bool
	obstacles Obstacles
}

// inUseFinalizer keeps a PersistentVolumeClaim for as long as a Pod uses it.
const inUseFinalizer = "kubernetes.io/pvc-protection"

// holds reports whether a later wave must wait for a blocked wave. A wave that is in use holds back only its
// dependencies, regardless of the apply order, because the object that uses it may be in the later wave.
func (r Removal) holds(s blockedWave, later wave) bool {
	switch {
	case s.wave.releases():
		return s.wave.members[0].isContainer() || s.wave.isContainedIn(later)
	case !r.teardown, !s.terminating && s.wave.isContainedIn(later):
		return true
	case r.byStamp && !s.inUse:
		return s.wave.members[0].Rank > later.members[0].Rank
	}
	return s.wave.dependsOn(later)
}

// Carry calls remove for each wave in order, with the hold on that wave, and returns the obstacles that keep members
// from being gone. remove returns one Deletion for each member. Its result is ignored for a wave that is held back.
func (r Removal) Carry(remove func(wave []Member, held Hold) []Deletion) Obstacles {
	obstacles := slices.Clone(r.obstacles).groupedByReason()
	for _, unread := range r.Unread {
		o := Failure(unread.Err, r.mask)
		o.Object = unread.Kind
		obstacles = append(obstacles, o)
	}
	var blocked []blockedWave
	queued := map[Hold][]Member{}
	for _, w := range r.waves {
		held := cmp.Or(w.members[0].Held, r.Hold)
		if i := slices.IndexFunc(blocked, func(s blockedWave) bool { return r.holds(s, w) }); i >= 0 && !held.Holds() {
			held = blocked[i].hold
			queued[held] = append(queued[held], w.members...)
			blocked = append(blocked, blockedWave{wave: w, hold: held, inUse: blocked[i].inUse})
		}
		if deletions := remove(w.members, held); !held.Holds() {
			if s := r.waveResult(w, deletions); s.hold.Holds() {
				blocked = append(blocked, s)
			}
		}
	}
	for _, s := range blocked {
		if behind := queued[s.hold]; s.terminating && len(behind) > 0 {
			s.obstacles[0].Message += "; this blocks the deletion of " + phrase.AndMore(behind[0].Ref().String(), len(behind))
		}
		obstacles = append(obstacles, s.obstacles...)
	}
	return obstacles
}

// waveResult summarizes the deletions of a wave. The result has no hold if later waves need not wait.
func (r Removal) waveResult(w wave, deletions []Deletion) blockedWave {
	s := blockedWave{wave: w}
	var terminating []Member
	for i, d := range deletions {
		m := w.members[i]
		switch {
		case d.Err != nil:
			o := Failure(d.Err, r.mask)
			o.Node, o.Object, o.Retry = m.Node(), m.Ref(), max(o.Retry, RetryQuietly)
			s.obstacles = append(s.obstacles, o)
		case d.Left != nil && r.teardown:
			terminating = append(terminating, Member{Live: d.Left})
		default:
			continue
		}
		s.hold = cmp.Or(s.hold, Hold{cmp.Or(m.Node(), m.Ref().Kind), m.Ref().String() + " is deleted"})
	}
	if s.obstacles = s.obstacles.groupedByReason(); len(s.obstacles) > 0 || len(terminating) == 0 {
		return s
	}
	first := terminating[0]
	s.inUse = slices.ContainsFunc(terminating, func(m Member) bool { return slices.Contains(m.Live.GetFinalizers(), inUseFinalizer) })
	s.terminating, s.obstacles = true, Obstacles{{
		Type: api.EventWait, Reason: ReasonFinalizer, Node: first.Node(), Object: first.Ref(),
		Message: phrase.AndMore(object.DescribeDeletion(first.Live), len(terminating)), cause: strings.Join(first.Live.GetFinalizers(), ",") + ".",
	}}
	return s
}
