package definition

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// Whole returns a chosen graph of which neither a name, a selector nor a document picks the instances, or nil.
func (s *Selection) Whole() *Definition {
	for _, d := range s.Graphs {
		if _, named := s.names[d.GroupKind()]; !named && !s.onlyDocuments && s.opts.Selector.Empty() {
			return d
		}
	}
	return nil
}

// KroTearsDown reports whether a kro that runs would finish the deletion of an instance.
func (d *Definition) KroTearsDown() bool {
	return d.StoredUnknown || d.IsStored() && !d.IsInactive()
}

// InForce returns the graph that kro runs for a blueprint's kind. It has no graph if that cannot be had.
func (s *Set) InForce(ctx context.Context, rgd *Compiled) *Compiled {
	d := rgd.Definition
	if !d.Differs {
		return rgd
	}
	if baseline := s.Baselines(ctx)[rgd.GroupKind()]; baseline != nil {
		return baseline
	}
	return &Compiled{Definition: d.stored, KroVersion: rgd.KroVersion}
}

// Unchosen returns the other graphs, any of which may be nested in an instance. They only tear down.
// Those that a chosen one is known to use have their graph, for the order of that.
func (s *Set) Unchosen(ctx context.Context) map[schema.GroupKind]*Compiled {
	_, compiled := s.Compile(ctx)
	others := map[schema.GroupKind]*Compiled{}
	for _, d := range s.known {
		if s.Selection.Chooses(d.GroupKind()) {
			continue
		}
		rgd := compiled[d.GroupKind()]
		if rgd == nil {
			rgd = &Compiled{Definition: d, UnknownField: d.unknownField(), KroVersion: s.compiler.kroVersion(), requestedVersion: s.compiler.requestedVersion}
		}
		others[d.GroupKind()] = rgd.Withheld()
		others[d.GroupKind()].CRDState.Served = true // it is only asked for where it has an instance
	}
	return others
}

// WhyCRDStays says why a placed graph's CRD is not ours to remove, instances aside. It is empty if it is.
func (rgd *Compiled) WhyCRDStays() string {
	d, live := rgd.Definition, rgd.CRDState.CRD
	switch {
	case live == nil:
		return "it is absent, or may not be read"
	case d.StoredUnknown:
		return "ResourceGraphDefinitions may not be read, so one may define it"
	case d.IsStored():
		return "the cluster has its ResourceGraphDefinition " + d.OwnerName()
	case live.Labels[applyset.LabelGraphID] != "":
		return "it was installed for a stored ResourceGraphDefinition, and is kro's"
	}
	if err := d.checkOwns(live); err != nil {
		return err.Error()
	}
	return ""
}
