package offline

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A review collects the errors that a server would return for the children of instances, and for the templates that none renders.
type review struct {
	// input is the workspace that is being checked.
	input *workspace
	// findings holds the first occurrence of each mistake in a template, and counts holds how many children have it.
	findings []api.Diagnostic
	sameAs   map[mistakeID]int
	counts   []int
	// read holds the stand-ins that some node has found.
	read      map[object.Key]bool
	descent   nesting.Descent
	unchecked []string
	reported  once.Set[string]
	// partial is set once an instance has been left out.
	partial bool
	// checked holds the nodes whose template has been checked, and waiting those that unchecked names with an instance.
	checked, waiting once.Set[nodeID]
	// tried holds the RGDs that have had an instance. untried names the others.
	tried   once.Set[*unstructured.Unstructured]
	untried []string
	// stuck weighs the nodes that only an edit of their instance lets render, by how many fields of the instance they lack.
	stuck int
}

// A nodeID identifies a node across workspaces.
type nodeID struct {
	rgd  *unstructured.Unstructured
	node string
}

func idOf(rgd *definition.Compiled, node *graph.Node) nodeID {
	return nodeID{rgd.Definition.Document.Object, node.ID}
}

type mistakeID struct {
	nodeID
	what string
}

// stuckWeight makes a node that does not render count for more than the usual mistakes in a child.
const stuckWeight = 20

func newReview(in *workspace) *review {
	return &review{input: in, sameAs: map[mistakeID]int{}, read: map[object.Key]bool{}}
}

// checkInstance checks an instance's expressions and children. depth is the number of instances that it is nested in.
func (r *review) checkInstance(ctx context.Context, given *unstructured.Unstructured, depth int) {
	instance := r.input.instance(ctx, given)
	a, name := instance.Assess(ctx, assess.ForRender(asTemplate)), instance.Compiled.Name()
	if a.Walk == nil {
		return
	}
	r.tried.Add(instance.Compiled.Definition.Document.Object)
	for _, s := range skipped(instance, a.Walk) {
		node := a.Walk.Node(s.Node)
		id := idOf(instance.Compiled, node.Node)
		if r.waiting.Add(id); needsEdit(node) || node.BlockedBy != "" && needsEdit(a.Walk.Node(node.BlockedBy)) {
			r.stuck += stuckWeight + countAbsent(node.Node.InstanceReads(), instance.Compiled.Normalize(given.Object))
		}
		d := api.Diagnostic{Severity: api.SeverityError, Position: s.Position, Graph: name, Node: s.Node, Message: "fails for " + s.Instance + ": " + s.Message}
		switch {
		case s.Failed:
			r.add(id, node.Path.String(), d)
		case needsEdit(node):
			d.Severity, d.Message = api.SeverityWarning, "is never rendered for "+s.Instance+": "+s.Message
			r.add(id, node.Path.String(), d)
		case r.reported.Add(name + " " + s.Node):
			r.unchecked = append(r.unchecked, fmt.Sprintf("the node %s for %s: %s", s.Node, s.Instance, s.Message))
		}
	}
	r.checkChildren(ctx, instance, a, depth)
}

// needsEdit reports whether a node waits, and only an edit of the instance can end the wait.
func needsEdit(node *graph.NodeResult) bool {
	return node.State == graph.Pending && node.BlockedBy == "" && len(node.WaitsOn) == 0
}

func countAbsent(paths []field.Path, content map[string]any) (absent int) {
	for _, path := range paths {
		if _, found := path.Get(content); !found {
			absent++
		}
	}
	return absent
}

func (r *review) checkChildren(ctx context.Context, instance assess.Instance, a *assess.Assessment, depth int) {
	for _, node := range a.Walk.Nodes {
		for _, outcome := range node.Outcomes {
			r.read[object.KeyOf(object.Wrap(outcome.Observed.Object))] = true
			if node.Node.External {
				continue
			}
			c, id := a.Walk.ChildOf(outcome), idOf(instance.Compiled, node.Node)
			r.checked.Add(id)
			_, violations := c.Admit(r.input.set.Admitter(ctx, c.Kind().GVK), c.Rendered.Object, object.Unwrap(c.Live))
			for _, v := range violations {
				r.add(id, v.String(), describeRefusal(instance, a, c, v))
			}
			if why := c.WhyKroRewrites(ctx); why != "" && !node.Node.MayBeUnordered() {
				d := describeRefusal(instance, a, c, crd.Violation{})
				d.Severity, d.Message = api.SeverityWarning, fmt.Sprintf("%s of %s: %s", c.Ref(), instance.Key(), why)
				r.add(id, "order", d)
			}
			if c.Action == assess.Yield && c.Live == nil {
				r.add(id, "twin", describeRefusal(instance, a, c, crd.Violation{Path: object.MetadataPath("name"), Message: c.Err.Error()}))
			} else if len(violations) == 0 {
				r.checkNested(ctx, c, depth)
			}
		}
	}
}

func (r *review) checkNested(ctx context.Context, c *assess.Child, depth int) {
	_, isGiven := r.input.set.Selection.Documents[c.Key]
	switch inner := r.input.graphs[c.Key.Kind]; {
	case inner == nil || inner.Graph == nil || isGiven:
	case !r.descent.Enters(depth, false):
		r.leaveOut(fmt.Sprintf("some nested instances, as the input %v", nesting.ErrLimit))
	default:
		r.checkInstance(ctx, object.Wrap(c.Rendered.Object), depth+1)
	}
}

// describeRefusal returns a diagnostic that points at the template field which produced the value, and lists its inputs.
func describeRefusal(instance assess.Instance, a *assess.Assessment, c *assess.Child, v crd.Violation) api.Diagnostic {
	origin, offset := c.Rendered.Origin(v.Path), -1
	if _, found := v.Path.Get(c.Rendered.Object); found && v.Message != "" || origin.Expression != "" {
		offset = 0
	}
	message := fmt.Sprintf("%s of %s would be refused: %s", c.Ref(), instance.Key(), v)
	return api.Diagnostic{
		Severity: api.SeverityError, Position: instance.Compiled.Definition.PositionIn(origin.Path, offset), Graph: instance.Compiled.Name(), Node: c.Node().ID,
		Path: origin.Path.String(), Message: message + a.Mask.Text(graph.FormatInputs(origin.Inputs)), Hint: v.Hint,
	}
}

func (r *review) add(node nodeID, what string, d api.Diagnostic) {
	id := mistakeID{node, what}
	if _, found := r.sameAs[id]; !found {
		r.sameAs[id], r.findings, r.counts = len(r.findings), append(r.findings, d), append(r.counts, 0)
	}
	r.counts[r.sameAs[id]]++
}

func (r *review) leaveOut(what string) {
	r.partial = true
	if r.reported.Add(what) {
		r.unchecked = append(r.unchecked, what)
	}
}

func (r *review) diagnostics() []api.Diagnostic {
	diagnostics := slices.Clone(r.findings)
	for i, d := range diagnostics {
		diagnostics[i].Message = phrase.AndMore(d.Message, r.counts[i])
	}
	return diagnostics
}

// unusedStandIns warns of stand-ins that no node has found. It returns nil if an instance was left out, which might use them.
func (r *review) unusedStandIns() []api.Diagnostic {
	if r.partial || len(r.input.opts.Targets) > 0 {
		return nil
	}
	return r.input.set.Unmatched(func(key object.Key) bool {
		return r.read[key] || key.Namespace == "" && r.read[object.Key{Kind: key.Kind, Namespace: r.input.opts.Namespace, Name: key.Name}]
	})
}
