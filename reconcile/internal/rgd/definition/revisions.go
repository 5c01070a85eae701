package definition

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// revisions holds the revisions of a graph that kro may keep instances on.
type revisions struct {
	// newest is the number of the graph's own revision, or 0 if it is unknown. isIssued is false if kro has yet to issue it, for a draft.
	newest   int64
	isIssued bool
	// areListed is set if the cluster's revisions could be read. earlier holds the others, unless kro is known not to pin any.
	areListed bool
	earlier   map[int64]earlierRevision
}

// An earlierRevision is compiled when the first instance needs it.
type earlierRevision struct {
	// inputs has the definition and its kinds, but no graph.
	inputs *Compiled
	// result is shared with the compilations before a reload, if the inputs were the same. It is nil if the newest revision is unsupported.
	result *lazyGraph
}

type lazyGraph struct{ get func() *Compiled }

func (r *revisions) equal(other *revisions) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.newest == other.newest && r.isIssued == other.isIssued && r.areListed == other.areListed &&
		maps.EqualFunc(r.earlier, other.earlier, func(a, b earlierRevision) bool {
			return a.result == b.result && a.inputs.Definition.failed == b.inputs.Definition.failed
		})
}

// addRevisions prepares the earlier revisions of a compiled graph. old is the result of the last compilation, or nil.
func (c *Compiler) addRevisions(ctx context.Context, rgd, old *Compiled) error {
	if c.source == nil || rgd.Graph == nil && rgd.unsupported == "" {
		return nil
	}
	d, inForce := rgd.Definition, rgd.Definition.compared()
	r := &revisions{newest: inForce.revision, isIssued: !d.Differs || d.sameGraph(inForce), areListed: inForce.revision > 0 || inForce.hasNoRevisions, earlier: map[int64]earlierRevision{}}
	if d.IsStored() && (!r.isIssued || inForce.revision == 0 && d.isSettled()) {
		issued, _, _ := unstructured.NestedInt64(d.Stored().Document.Object.Object, "status", "lastIssuedRevision")
		r.newest = max(r.newest, issued)
	}
	if !r.isIssued && r.newest > 0 {
		r.newest++
	}
	rgd.revisions = r
	kept := slices.DeleteFunc(slices.Clone(d.otherVersions), func(then *Definition) bool { return then.revision == 0 || then.revision == r.newest })
	if len(kept) == 0 {
		return nil
	}
	if live, err := c.source.CRD(ctx, d.CRDName()); !apierrors.IsForbidden(err) && !d.RecordsRevisions(live) {
		return err
	}
	for _, then := range kept {
		running := *then
		running.outdated, running.servedVersion = false, d.Header.GVK.Version
		if rgd.Graph == nil { // the CRD follows the newest revision, so no earlier one can be run either
			r.earlier[then.revision] = earlierRevision{inputs: &Compiled{Definition: &running}}
			continue
		}
		inputs := &Compiled{Definition: &running, widened: rgd.widened, inherited: rgd.inherited.WithVersion(nil, rgd.Graph)}
		if err := c.lookUpKinds(ctx, inputs); err != nil {
			return err
		}
		r.earlier[then.revision] = earlierRevision{inputs, cmp.Or(old.reusableRevision(inputs), compileLater(inputs, c.options))}
	}
	return nil
}

func compileLater(inputs *Compiled, options graph.Options) *lazyGraph {
	return &lazyGraph{sync.OnceValue(func() *Compiled {
		rgd, d := *inputs, inputs.Definition
		if rgd.unsupported = d.whyFieldIsUnknown(); rgd.unsupported == "" {
			rgd.compile(options)
			rgd.excuseMistakes(describeRevision(d, d.revision))
		}
		return &rgd
	})}
}

func describeRevision(d *Definition, number int64) string {
	return fmt.Sprintf("revision %d of %s", number, d.OwnerName())
}

// reusableRevision returns the graph of the earlier revision with these inputs, or nil. The receiver may be nil.
func (rgd *Compiled) reusableRevision(inputs *Compiled) *lazyGraph {
	if rgd == nil || rgd.revisions == nil {
		return nil
	}
	if earlier, found := rgd.revisions.earlier[inputs.Definition.revision]; found && earlier.result != nil && earlier.inputs.sameCompileInputs(inputs) {
		return earlier.result
	}
	return nil
}

// sameGraph is like [Definition.SameSpec], but ignores the rollout strategy.
func (d *Definition) sameGraph(other *Definition) bool {
	at := graph.RolloutPath[1:]
	return object.Digest(at.Without(d.Spec())) == object.Digest(at.Without(other.Spec()))
}

// RecordsRevisions reports whether kro has added its revision fields to the kind's CRD, and so pins revisions. The CRD may be nil.
func (d *Definition) RecordsRevisions(live *apiextensionsv1.CustomResourceDefinition) bool {
	isMissing := func(name string) bool { return !crd.HasField(live, "status", name) }
	return live != nil && !slices.ContainsFunc(object.RevisionFields, isMissing) && !d.Stored().DeclaresRevisionField()
}

// DeclaresRevisionField reports whether the graph's own status has a field with the name of one of kro's revision fields.
func (d *Definition) DeclaresRevisionField() bool {
	return slices.ContainsFunc(object.RevisionFields, func(name string) bool {
		_, found := field.Keys("spec", "schema", "status", name).Get(object.Unwrap(d.Document.Object))
		return found
	})
}
