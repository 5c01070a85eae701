package definition

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// IsDraft reports whether a definition from a file is not known to be the one that made an object with these labels. It differs
// from the spec in force, or the object has the id of an RGD whose spec in force cannot be compared with it.
func (d *Definition) IsDraft(labels map[string]string) bool {
	isCompared := d.IsStored() && (d.revisionRead || !d.IsInactive())
	return d.Differs || d.wasDraft || d.FromFile && !isCompared && labels[applyset.LabelGraphID] != ""
}

// IsDraft reports whether the definition is a draft for the objects of its CRD. See [Definition.IsDraft].
func (rgd *Compiled) IsDraft() bool { return rgd.Definition.IsDraft(rgd.CRDState.CRDLabels()) }

// AwaitsRevision reports whether kro has not put the RGD's latest edit in force. For a definition from a file, that edit must be the file.
func (d *Definition) AwaitsRevision() bool { return d.outdated || d.Differs && d.SameSpec(d.Stored()) }

// IsAboutToChange reports whether the cluster's RGD has an edit that kro has neither put in force nor refused.
func (d *Definition) IsAboutToChange() bool { return d.outdated && !d.IsInactive() }

// IsInForce reports whether kro runs this definition, and has made the changes to its CRD that it will make.
func (rgd *Compiled) IsInForce() bool {
	return rgd.Definition.IsStored() && !rgd.Definition.Differs && rgd.DecideCRD(true).Action == ""
}

// KroHasServed reports whether a running kro would serve an object with these labels, because it has served the kind before.
func (d *Definition) KroHasServed(labels map[string]string) bool {
	return d.MayBeStored(labels) && (labels[applyset.LabelGraphID] != "" || d.IsStored() && object.State(d.Stored().Document.Object) != "")
}

// DraftWarning says why the definition is a draft and, unless prunes is set, that nothing will be pruned.
func (d *Definition) DraftWarning(prunes bool) string {
	var why string
	switch rgd := "the cluster's ResourceGraphDefinition " + d.OwnerName(); {
	case d.AwaitsRevision():
		why = rgd + " has the same spec, but kro has not accepted it yet"
	case d.Differs:
		why = rgd + " has a different spec"
	case d.StoredUnknown:
		why = "its objects belong to a ResourceGraphDefinition that you are not allowed to read"
	case d.IsStored():
		why = rgd + " is Inactive, and the revision that kro runs cannot be read"
	default:
		why = "its objects belong to a ResourceGraphDefinition that has been deleted"
	}
	if !prunes {
		why += "; nothing is pruned without --prune"
	}
	return d.Provenance() + " is a draft: " + why
}

// comparedWithInForce returns a copy of a definition from a file, compared with the revision in force. earlier may be nil.
func (d *Definition) comparedWithInForce(ctx context.Context, source Source, earlier *Compiled) (*Definition, error) {
	compared := *d
	switch {
	case !d.IsStored():
		compared.wasDraft = earlier != nil && (earlier.Definition.Differs || earlier.Definition.wasDraft)
	case d.stored.FromFile:
		compared.otherVersions = []*Definition{d.stored}
	default:
		inForce, err := d.stored.inForce(ctx, source)
		if err != nil {
			return d, err
		}
		compared.Differs, compared.revisionRead = !d.SameSpec(inForce), inForce.revision > 0
		compared.otherVersions = append([]*Definition{inForce}, inForce.otherVersions...)
	}
	return &compared, nil
}
