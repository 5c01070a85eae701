package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// countLeftOut counts the live instances that a given definition governs and the plan does not cover.
func (p *planner) countLeftOut(ctx context.Context, scope *api.Scope, covered map[object.Key]bool) {
	s := p.source
	if s.prior != nil {
		scope.Uncounted = s.prior.Untried
		return
	} else if p.opts.Only != nil { // the caller plans the others in their turn
		return
	}
	var leftOut []*unstructured.Unstructured
	for _, d := range s.partlySelected() {
		instances, err := s.allInstances(ctx, d)
		if err != nil {
			why := s.mask.Error(err)
			if apierrors.IsForbidden(err) {
				why = "you need permission to list " + d.CRDName() + " in the whole cluster"
			}
			scope.Uncounted = cmp.Or(scope.Uncounted, why)
			if d.Header.Namespaced {
				instances, _ = s.list(ctx, d, p.opts.Namespace) // those that can be seen still count
			}
		}
		leftOut = append(leftOut, instances...)
	}
	leftOut = slices.DeleteFunc(leftOut, func(instance *unstructured.Unstructured) bool { return covered[object.KeyOf(instance)] })
	scope.LeftOut, scope.Widen = len(leftOut), s.set.Selection.HowToSelect(leftOut)
}

// overlooksBroken reports whether a stored RGD that cannot run is only an error if it has instances in scope.
func overlooksBroken(opts api.DiffOptions) bool { return opts.AllGraphs || len(opts.Causes) > 0 }

// checkRuns reports whether an RGD can be planned in full, and records the reason if not. An error ends the command.
func (p *planner) checkRuns(rgd *definition.Compiled) (runs bool, err error) {
	var graphErr error
	switch lacking := p.source.set.Unobtainable(rgd); {
	case rgd.WhyUnsupported() != "":
		graphErr = errors.New("cannot be checked: " + rgd.WhyUnsupported())
		p.server.noteUnchecked("%s", rgd.WhyUnsupported())
	case lacking != "":
		graphErr = errors.New(rgd.Name() + " cannot run: " + lacking)
	case rgd.Graph == nil:
		graphErr = errors.New(rgd.Name() + " cannot run: " + rgd.WhyNotRunnable())
	default:
		return true, nil
	}

	tolerated := overlooksBroken(p.opts) && rgd.Definition.IsAsStored()
	if tolerated && rgd.WhyUnsupported() == "" {
		p.server.noteUnchecked("%v", graphErr)
	}
	if !tolerated || slices.ContainsFunc(p.source.keys, func(key object.Key) bool { return key.Kind == rgd.GroupKind() }) {
		p.graphErr = cmp.Or(p.graphErr, graphErr)
	}
	if !tolerated && rgd.WhyUnsupported() == "" && !rgd.Servable() {
		return false, p.graphErr
	}
	return false, nil
}

// noteUnseen notes the parts of the change that the plan could not see at all.
func (p *planner) noteUnseen() {
	switch base := p.opts.Base; {
	case base == nil && p.opts.Merged && p.opts.Only == nil:
		p.server.noteUnchecked("whether the change deletes an instance or an RGD by removing its file; pass --from to check that")
	case base != nil && len(base.Unreadable) > 0:
		p.server.noteCheckable("some of the --from files cannot be read, so objects removed from them are not detected; give --from the files that were last applied: %s",
			phrase.AndMore(base.Unreadable[0].String(), len(base.Unreadable)))
	}
	p.noteUnapplied()
	p.noteDeletedNearby()
	if p.opts.IsMerge() && p.source.set.StoredUnknown() {
		p.server.noteCheckable("you are not allowed to list ResourceGraphDefinitions, so only the RGDs in the input were planned, and they were not compared with the cluster's RGDs")
	}
}

// noteUnapplied notes the instances of the base that the cluster lacks. If a namesake lives
// in another namespace, the GitOps tool probably sets the namespace, and the plan is about the wrong object.
func (p *planner) noteUnapplied() {
	s := p.source
	if s.prior != nil {
		return
	}
	var absent []string
	for _, rgd := range s.chosen {
		edits, namesakes := s.change.Edits(rgd.GroupKind(), rgd.Definition.Header.Namespaced), map[string]string{}
		for _, live := range s.selected(rgd.Definition) {
			if edits[object.KeyOf(live)].Before == nil && applyset.Label(live, applyset.LabelPartOf) == "" {
				namesakes[live.GetName()] = live.GetNamespace()
			}
		}
		for _, key := range object.SortedKeys(edits) {
			if was := edits[key].Before; was == nil || s.live[key] != nil || !s.set.Selection.Selects(was) {
				continue
			}
			absent = append(absent, key.Kind.Kind+" "+key.String())
			if other := namesakes[key.Name]; other != "" && edits[key].InDefaultNamespace {
				p.server.noteCheckable("the %s objects in the files have no namespace, and the cluster has them in %s; pass that namespace with -n", key.Kind.Kind, other)
			}
		}
	}
	if len(absent) > 0 {
		p.server.noteUnchecked("some instances in the --from files are not in the cluster, which may be out of sync or the wrong cluster: %s", phrase.Some(absent, 3))
	}
}

// noteDeletedNearby notes the RGDs and instances whose files are deleted, but were not among the paths to read.
func (p *planner) noteDeletedNearby() {
	for _, doc := range cmp.Or(p.opts.Base, &api.Base{}).Nearby {
		key := object.KeyOf(doc.Object)
		d := definition.ByKind(p.source.set.Known(), key.Kind)
		isNamespaced := d != nil && d.Header.Namespaced
		if key.Namespace = cmp.Or(key.Namespace, p.opts.Namespace); !isNamespaced {
			key.Namespace = ""
		}
		if edit := p.source.change.Edits(key.Kind, isNamespaced)[key]; edit == (input.Edit{}) && (d != nil || key.Kind == definition.RGDKind.GroupKind()) {
			p.server.noteCheckable("the deleted file %s contained %s, but is outside the given paths; add its folder with -f and -R", definition.FileOf(doc), object.Ref(doc.Object))
		}
	}
}
