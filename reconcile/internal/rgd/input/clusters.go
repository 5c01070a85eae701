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
	for _, e := range r.entries {
		if !slices.ContainsFunc(groups, func(c *cluster) bool { return c.members.Has(e) }) {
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
	// claims holds the names that no other object in the same cluster can have. The first identifies the object.
	claims []string
	// rgd is set for an RGD whose kind can be read.
	rgd *definition.Definition
}

type repository struct {
	entries []*entry
	byClaim map[string][]*entry
	// rgds and crds are keyed by the kind that they define, and objects by their own kind.
	rgds, crds, objects map[schema.GroupKind][]*entry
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
	return r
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

// placeWithNeeds adds an RGD to a cluster, with the RGDs, CRDs and stand-ins of the kinds that it uses that are nearest to a folder.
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
		for _, standIn := range r.objects[kind] {
			if versions := r.byClaim[standIn.claims[0]]; versions[0] == standIn && r.rgds[kind] == nil {
				r.place(c, nearest(versions, folder)[0])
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

// nearest returns the entries whose folders share the most of their path with a folder, and among those the least deep.
func nearest(entries []*entry, folder string) (best []*entry) {
	if len(entries) < 2 {
		return entries
	}
	from, mostShared, leastDeep := strings.Split(folder, string(filepath.Separator)), -1, 0
	for _, e := range entries {
		to, shared := strings.Split(e.doc.Folder, string(filepath.Separator)), 0
		for shared < min(len(from), len(to)) && from[shared] == to[shared] {
			shared++
		}
		switch cmp.Or(cmp.Compare(shared, mostShared), cmp.Compare(leastDeep, len(to))) {
		case 1:
			best, mostShared, leastDeep = []*entry{e}, shared, len(to)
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
