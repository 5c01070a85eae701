package input

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// ByCluster divides the documents of a repository into sets that can each exist in one cluster. Where several folders have a version
// of one object, an RGD or an instance goes with the nearest version of all that it needs. Every RGD and every instance is in some set.
// Documents that collide within one folder stay together, so that [Load] reports them.
//
// It also returns a warning for RGDs in different folders that collide, but are not versions of one RGD.
func ByCluster(documents []api.Document, namespace string) (clusters [][]api.Document, warnings []api.Diagnostic) {
	r := newRepository(documents, namespace)
	groups := []*cluster{newCluster()}
	for _, wanted := range r.pairs() {
		i := slices.IndexFunc(groups, func(c *cluster) bool { return c.agreesWith(wanted) })
		if i < 0 {
			i, groups = len(groups), append(groups, newCluster())
		}
		groups[i].add(wanted)
	}
	placed := sets.New[*entry]()
	for _, c := range groups {
		maps.Copy(placed, c.members)
	}
	for _, e := range r.entries { // Load reports what no RGD needs, such as an instance without one
		if !placed.Has(e) && (!e.doc.InSubfolder || !r.used.Has(groupKindOf(e.doc))) {
			r.place(groups[0], e)
		}
	}
	for _, c := range groups {
		var own []api.Document
		for _, e := range slices.SortedFunc(maps.Keys(c.members), func(a, b *entry) int { return a.index - b.index }) {
			own = append(own, e.doc)
		}
		clusters = append(clusters, own)
	}
	return clusters, r.collisions()
}

// An entry is a document of a repository.
type entry struct {
	index int
	doc   api.Document
	// claims holds the names that no other object in the same cluster can have.
	claims []string
	// rgd is set for an RGD whose kind can be read.
	rgd *definition.Definition
}

type repository struct {
	entries []*entry
	byClaim map[string][]*entry
	// rgds and crds are keyed by the kind that they define, and objects by their own kind.
	rgds, crds, objects map[schema.GroupKind][]*entry
	// standIns holds the objects that are not instances. One that was found in a subfolder is only for the
	// RGDs and instances there. The others have the folder "", and are for all.
	standIns map[kindInFolder][]*entry
	// used holds the kinds that the RGDs use, other than RGDs and CRDs.
	used sets.Set[schema.GroupKind]
}

type kindInFolder struct {
	kind   schema.GroupKind
	folder string
}

func newRepository(documents []api.Document, namespace string) *repository {
	r := &repository{byClaim: map[string][]*entry{}, rgds: map[schema.GroupKind][]*entry{}, crds: map[schema.GroupKind][]*entry{}, objects: map[schema.GroupKind][]*entry{}}
	for i, doc := range documents {
		e, key := &entry{index: i, doc: doc}, object.KeyOf(doc.Object)
		switch key.Kind {
		case definition.RGDKind.GroupKind():
			if header, ok := graph.ReadHeader(doc.Object.Object); ok {
				e.rgd = &definition.Definition{Header: header, Document: doc}
				r.rgds[e.rgd.GroupKind()] = append(r.rgds[e.rgd.GroupKind()], e)
				for _, claim := range e.rgd.Claims() {
					e.claims = append(e.claims, claim.What)
				}
			}
		case definition.CRDKind.GroupKind():
			group, _, _ := unstructured.NestedString(doc.Object.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(doc.Object.Object, "spec", "names", "kind")
			defined := schema.GroupKind{Group: group, Kind: kind}
			e.claims, r.crds[defined] = []string{fmt.Sprint(key.Kind, " ", key.Name)}, append(r.crds[defined], e)
		default:
			key.Namespace = cmp.Or(key.Namespace, namespace)
			e.claims, r.objects[key.Kind] = []string{fmt.Sprint(key.Kind, " ", key)}, append(r.objects[key.Kind], e)
		}
		r.entries = append(r.entries, e)
		for _, claim := range e.claims {
			r.byClaim[claim] = append(r.byClaim[claim], e)
		}
	}
	r.findStandIns()
	return r
}

func (r *repository) findStandIns() {
	r.standIns, r.used = map[kindInFolder][]*entry{}, sets.New[schema.GroupKind]()
	for _, e := range r.entries {
		if e.rgd != nil {
			r.used.Insert(slices.Concat(e.rgd.Header.Templates, e.rgd.Header.RefersTo)...).Delete(definition.RGDKind.GroupKind(), definition.CRDKind.GroupKind())
		}
		if at := (kindInFolder{kind: groupKindOf(e.doc)}); r.objects[at.kind] != nil && r.rgds[at.kind] == nil {
			if e.doc.InSubfolder {
				at.folder = e.doc.Folder
			}
			r.standIns[at] = append(r.standIns[at], e)
		}
	}
}

// pairs returns the least cluster for each RGD, and for the instances of one kind in one folder with each of their nearest RGDs.
func (r *repository) pairs() (pairs []*cluster) {
	for _, e := range r.entries {
		if e.rgd == nil {
			continue
		}
		own := newCluster()
		r.placeWithNeeds(own, e, e.doc.Folder)
		pairs = append(pairs, own)

		byFolder := map[string][]*entry{}
		for _, instance := range r.objects[e.rgd.GroupKind()] {
			byFolder[instance.doc.Folder] = append(byFolder[instance.doc.Folder], instance)
		}
		for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
			if slices.Contains(nearest(r.rgds[e.rgd.GroupKind()], folder), e) {
				pair := newCluster()
				for _, instance := range byFolder[folder] {
					r.place(pair, instance)
				}
				r.placeWithNeeds(pair, e, folder)
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// placeWithNeeds adds an RGD to a cluster, with the stand-ins for the kinds that it uses, and the RGDs and CRDs of those that are nearest to a folder.
func (r *repository) placeWithNeeds(c *cluster, e *entry, folder string) {
	if !r.place(c, e) {
		return
	}
	for _, gvk := range e.rgd.Header.Uses {
		kind := gvk.GroupKind()
		for _, inner := range nearest(r.rgds[kind], folder) {
			r.placeWithNeeds(c, inner, folder)
		}
		for _, crd := range nearest(r.crds[kind], folder) {
			r.place(c, crd)
		}
		for _, from := range []string{folder, e.doc.Folder, ""} {
			for _, standIn := range r.standIns[kindInFolder{kind, from}] {
				r.place(c, standIn)
			}
		}
	}
}

// place adds an entry to a cluster, with those in its folder that it collides with. It returns false,
// and adds nothing, if the cluster has the entry already or has a rival from another folder.
func (r *repository) place(c *cluster, e *entry) bool {
	if c.members.Has(e) || slices.ContainsFunc(e.claims, func(claim string) bool { return !c.allows(claim, e.doc.Folder) }) {
		return false
	}
	c.members.Insert(e)
	for _, claim := range e.claims {
		if _, isTaken := c.folders[claim]; isTaken {
			continue
		}
		c.folders[claim] = e.doc.Folder
		for _, rival := range r.byClaim[claim] {
			if rival.doc.Folder == e.doc.Folder {
				r.place(c, rival)
			}
		}
	}
	return true
}

func (r *repository) collisions() (warnings []api.Diagnostic) {
	for _, e := range r.entries {
		for _, claim := range e.claims {
			first := r.byClaim[claim][0]
			if e.rgd == nil || first.doc.Folder == e.doc.Folder || first.rgd.Header.Name == e.rgd.Header.Name && first.rgd.GroupKind() == e.rgd.GroupKind() {
				continue
			}
			warning := *e.rgd.Collision(first.rgd)
			warning.Severity, warning.Hint = api.SeverityWarning, "one cluster cannot have both; if they are for different clusters, check their folders separately"
			warnings = append(warnings, warning)
			break
		}
	}
	return warnings
}

// nearest returns the entries whose folders share the longest path with a folder. Among those it prefers folders with the same
// names further down, as infra/prod is for apps/prod, and then the least deep.
func nearest(entries []*entry, folder string) (best []*entry) {
	if len(entries) < 2 {
		return entries
	}
	from := strings.Split(folder, string(filepath.Separator))
	var bestRank []int
	for _, e := range entries {
		to, shared := strings.Split(e.doc.Folder, string(filepath.Separator)), 0
		for shared < min(len(from), len(to)) && from[shared] == to[shared] {
			shared++
		}
		depth := len(to)
		namesakes := len(slices.DeleteFunc(to[shared:], func(name string) bool { return !slices.Contains(from[shared:], name) }))
		switch rank := []int{shared, namesakes, -depth}; slices.Compare(rank, bestRank) {
		case 1:
			best, bestRank = []*entry{e}, rank
		case 0:
			best = append(best, e)
		}
	}
	return best
}

// A cluster is a set of entries in which each claim is settled by one folder.
type cluster struct {
	members sets.Set[*entry]
	folders map[string]string
}

func newCluster() *cluster {
	return &cluster{members: sets.New[*entry](), folders: map[string]string{}}
}

func (c *cluster) allows(claim, folder string) bool {
	settledBy, isTaken := c.folders[claim]
	return !isTaken || settledBy == folder
}

func (c *cluster) agreesWith(other *cluster) bool {
	for claim, folder := range other.folders {
		if !c.allows(claim, folder) {
			return false
		}
	}
	return true
}

func (c *cluster) add(other *cluster) {
	maps.Copy(c.members, other.members)
	maps.Copy(c.folders, other.folders)
}
