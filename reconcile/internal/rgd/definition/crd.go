package definition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A CRDDecision says what to do about a graph's CRD.
type CRDDecision struct {
	// Action is ActionCreate, ActionUpdate or empty.
	Action api.Action
	// Warning says why the CRD is left unchanged although it differs from the generated CRD.
	Warning string
	// Refusal says why the graph must not be rolled out.
	Refusal error
}

// DecideCRD decides whether to create or update the graph's CRD. A draft may change the CRD only if updateDraft is set.
func (rgd *Compiled) DecideCRD(updateDraft bool) CRDDecision {
	rgd = rgd.Newest()
	d, live, changes := rgd.Definition, rgd.CRDState.CRD, rgd.CRDState.CRDChanges
	heldAsDraft := rgd.IsDraft() && !updateDraft
	switch {
	case rgd.Graph == nil, live == nil && rgd.CRDState.Served, live != nil && live.DeletionTimestamp != nil:
		return CRDDecision{}
	case rgd.CRDState.OtherPlural != "":
		return CRDDecision{Refusal: fmt.Errorf("the cluster serves the kind %s as %s, and its plural cannot be changed to %s",
			d.Header.GVK.Kind, rgd.CRDState.OtherPlural, d.Header.Plural)}
	case live == nil && rgd.breaksCRD():
		return rgd.refuseBreaking()
	case live == nil && heldAsDraft:
		return CRDDecision{Warning: fmt.Sprintf("the CRD %s is not installed, because the RGD is a draft; pass --update-crd to install it", d.CRDName())}
	case live == nil:
		return CRDDecision{Action: api.ActionCreate}
	}
	if err := d.checkOwns(live); err != nil {
		return CRDDecision{Refusal: err}
	}

	stale := func(why string) CRDDecision {
		return CRDDecision{Warning: fmt.Sprintf("the CRD %s is not updated (%s): %s", d.CRDName(), crd.Describe(changes), why)}
	}
	switch {
	case len(changes) == 0:
		return CRDDecision{}
	case rgd.breaksCRD() && d.revision > 0 && rgd.KroVersion.RunsOnRefusedCRD:
		return stale("kro refuses a breaking change to the CRD, but still applies the new templates")
	case rgd.breaksCRD():
		return rgd.refuseBreaking()
	case heldAsDraft:
		return stale("the RGD is a draft, which changes the CRD only with --update-crd, and never with --borrow")
	case !rgd.KroNoticesCRD() && d.IsAsStored():
		return stale("kro does not detect this kind of change")
	}
	return CRDDecision{Action: api.ActionUpdate}
}

func (rgd *Compiled) refuseBreaking() CRDDecision {
	return CRDDecision{Refusal: fmt.Errorf("breaking change to the CRD %s (%s); to allow it, annotate the ResourceGraphDefinition with %s: \"true\"",
		rgd.Definition.CRDName(), crd.Describe(rgd.breakingChanges()), applyset.AnnotationAllowBreaking)}
}

// RefusalToWrite is the refusal of a decision, for a run that would write the CRD itself. Unlike kro, we may not know all that belongs in it.
func (rgd *Compiled) RefusalToWrite(decision CRDDecision) error {
	if unknown := rgd.UncheckedSchema(); decision.Action != "" && unknown != "" {
		return errors.New("only kro can write this CRD, because it depends on " + unknown)
	}
	return decision.Refusal
}

// RefusalOfEdit returns why kro would refuse this definition as an edit of the stored RGD, or nil. The CRD must be resolved.
func (rgd *Compiled) RefusalOfEdit() error {
	if refused, _ := rgd.Refusals(false); len(refused) > 0 {
		return errors.New(refused[0])
	}
	return rgd.DecideCRD(true).Refusal
}

// OnStoredCRD returns the RGD as kro runs it after refusing the change to its CRD, or nil if kro would not run it then.
func (rgd *Compiled) OnStoredCRD() *Compiled {
	if live := rgd.CRDState.CRD; !rgd.KroVersion.RunsOnRefusedCRD || !rgd.Definition.InCluster() || live == nil || !rgd.CRDState.Served || rgd.Definition.checkOwns(live) != nil {
		return nil
	}
	running := *rgd
	running.onStoredCRD = true
	return &running
}

// KroNoticesCRD reports whether kro detects any of the changes to the CRD. If it detects none, it does not update the CRD.
func (rgd *Compiled) KroNoticesCRD() bool {
	return slices.ContainsFunc(rgd.CRDState.CRDChanges, func(c crd.Difference) bool { return c.Noticed || !rgd.KroVersion.MissesCRDChanges })
}

// kroMissesCRDChange reports whether kro serves the kind, and keeps its CRD although the definition generates another.
func (rgd *Compiled) kroMissesCRDChange() bool {
	return rgd.Definition.InCluster() && len(rgd.CRDState.CRDChanges) > 0 && !rgd.KroNoticesCRD()
}

// DescribeStaleCRD says how the served CRD differs from the cluster's RGD if kro has left it so, and otherwise returns "".
func (rgd *Compiled) DescribeStaleCRD() string {
	if !rgd.Newest().Definition.IsAsStored() {
		return ""
	}
	return rgd.DecideCRD(false).Warning
}

func (d *Definition) checkOwns(live *apiextensionsv1.CustomResourceDefinition) error {
	owned, labelled := live.Labels[applyset.LabelOwned]
	switch owner := live.Labels[applyset.LabelGraphName]; {
	case owned != "true" && (labelled || live.Labels[applyset.LabelManagedBy] != "kro"):
		return fmt.Errorf("the CRD %s exists and is not kro's: it lacks the label %s=true", d.CRDName(), applyset.LabelOwned)
	case owner != d.OwnerName():
		return fmt.Errorf("the CRD %s belongs to the ResourceGraphDefinition %q, not to %q", d.CRDName(), owner, d.OwnerName())
	case servedVersion(live, d.Header) == "" || (live.Spec.Scope == apiextensionsv1.NamespaceScoped) != d.Header.Namespaced:
		return fmt.Errorf("the CRD %s has another kind, version or scope, and these cannot be changed", d.CRDName())
	}
	return nil
}

func (rgd *Compiled) breakingChanges() []crd.Difference {
	changes := slices.DeleteFunc(slices.Clone(rgd.CRDState.CRDChanges), func(c crd.Difference) bool { return !c.Breaking })
	if state := rgd.CRDState; rgd.Graph != nil && (len(state.CRDChanges) > 0 || state.Known && state.CRD == nil && !state.Served) {
		changes = append(changes, crd.BrokenVersions(rgd.Graph.CRD(), rgd.KroVersion)...)
	}
	return changes
}

func (rgd *Compiled) breaksCRD() bool {
	allowed, _ := applyset.Annotation(rgd.Definition.Document.Object, applyset.AnnotationAllowBreaking)
	return allowed != "true" && len(rgd.breakingChanges()) > 0
}

// DesiredCRD returns a copy of the generated CRD with the labels that mark it as the graph's.
func (rgd *Compiled) DesiredCRD() *apiextensionsv1.CustomResourceDefinition {
	desired := rgd.generatedCRD(rgd.Graph).DeepCopy()
	live := rgd.CRDState.CRDLabels()
	owner := applyset.OwnerLabels(rgd.Definition.OwnerName(), cmp.Or(live[applyset.LabelVersion], rgd.KroVersion.Version), live[applyset.LabelGraphID])
	desired.Labels = labels.Merge(desired.Labels, owner)
	return desired
}

// CRDRef returns a reference to the graph's CRD.
func (rgd *Compiled) CRDRef() api.ObjectRef {
	ref := object.KindRef(CRDKind)
	ref.Name = rgd.Definition.CRDName()
	return ref
}

// WhyCRDStays says why we must not delete the resolved CRD, or returns "" if we may. It does not consider remaining instances.
func (rgd *Compiled) WhyCRDStays() string {
	d, live := rgd.Definition, rgd.CRDState.CRD
	switch {
	case live == nil:
		return "it does not exist, or you are not allowed to read it"
	case d.StoredUnknown:
		return "you are not allowed to read ResourceGraphDefinitions, so an RGD in the cluster may still define it"
	case d.IsStored():
		return "the cluster still has its ResourceGraphDefinition " + d.OwnerName()
	case live.Labels[applyset.LabelGraphID] != "":
		return "it was installed for a ResourceGraphDefinition in the cluster, so it belongs to kro"
	}
	if err := d.checkOwns(live); err != nil {
		return err.Error()
	}
	return ""
}
