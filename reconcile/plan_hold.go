package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// A hold keeps a planned action from happening.
type hold struct{ by, until string }

// holds tells what keeps back each part of an instance's plan.
type holds struct {
	// forecast is the walk that the plan is made of, and early its rehearsal.
	forecast, early walked
	// instance, if set, keeps back everything.
	instance hold
}

func (h holds) onNode(node graph.NodeResult) hold {
	held := cmp.Or(h.instance, holdOf(h.forecast, cmp.Or(node.HeldBy, node.BlockedBy)))
	if early := h.early.Node(node.Node.ID); held.by == "" && node.Rendered && !early.Rendered {
		return h.awaitedBy(h.early.Node(cmp.Or(early.BlockedBy, node.Node.ID)))
	}
	return held
}

func (h holds) onPruning() hold {
	if blocked := h.forecast.incomplete(); blocked != nil {
		return cmp.Or(h.instance, holdOf(h.forecast, cmp.Or(blocked.HeldBy, blocked.BlockedBy, blocked.Node.ID)))
	}
	if blocked := h.early.incomplete(); blocked != nil {
		return cmp.Or(h.instance, h.awaitedBy(h.early.Node(cmp.Or(blocked.BlockedBy, blocked.Node.ID))))
	}
	return h.instance
}

// awaitedBy says what a node waits for that the rehearsal did not get past.
func (h holds) awaitedBy(node *graph.NodeResult) hold {
	if node.State == graph.Pending {
		for _, id := range node.Node.DependsOn {
			for _, m := range h.forecast.Node(id).Members {
				if field.HasUnknown(m.Observed.Object["status"]) && slices.Contains(node.WaitsOn, id) {
					return hold{id, refTo(wrap(m.Observed.Object)).String() + " reports its status"}
				}
			}
		}
	}
	return cmp.Or(holdOf(h.early, node.Node.ID), hold{node.Node.ID, node.Node.ID + " can be rendered"})
}

// rehearse walks the graph as a pass would, which sees each object as the
// server returns it: with no status that another controller has yet to write.
// It sends no request.
func (d *draft) rehearse(ctx context.Context, w walked) walked {
	if !slices.ContainsFunc(w.ordered, (*finding).needsApply) {
		return w
	}
	seen, found := map[objectKey]graph.Observed{}, map[string][]map[string]any{}
	for _, node := range w.Nodes {
		for _, m := range node.Members {
			if f := w.findingOf(node.Node, m); f != nil {
				seen[f.key] = d.justApplied(f, m.Observed)
			} else if node.Node.External && m.Observed.Object != nil {
				found[node.Node.ID] = append(found[node.Node.ID], m.Observed.Object)
			}
		}
	}
	w.Result = d.blueprint.graph.Walk(ctx, d.blueprint.normalized(d.asManaged()), graph.WalkOptions{
		Forecast: true, ShowSecrets: d.opts.ShowSecrets,
		Child: func(_ context.Context, child graph.Child) graph.Observed { return seen[keyOf(wrap(child.Object))] },
		Reference: func(_ context.Context, ref graph.Reference) ([]map[string]any, error) {
			return found[ref.Node.ID], w.unread[ref.Node.ID]
		},
	})
	return w
}

// justApplied takes the status that is yet to come out of a forecast.
func (d *draft) justApplied(f *finding, observed graph.Observed) graph.Observed {
	var status any
	if inner := d.nested[f]; inner != nil && inner.earlyStatus != nil {
		status = inner.earlyStatus
	} else if observed.Object["status"] == field.Unknown {
		status = d.predictions[f].firstStatus
	} else {
		return observed
	}
	observed.Object, observed.Open = statusPath.Without(observed.Object), false
	if status != nil {
		observed.Object = statusPath.With(observed.Object, status)
	}
	return observed
}

// haltOf returns what keeps a pass from applying anything.
func haltOf(w walked) hold {
	if blocker := w.blocker(); blocker != nil {
		return holdOf(w, blocker.Node.ID)
	}
	if i := slices.IndexFunc(w.ordered, func(f *finding) bool { return f.verdict == terminating && f.child.HeldBy == "" }); i >= 0 {
		return holdOf(w, w.ordered[i].child.Node.ID)
	}
	return hold{}
}

// holdOf says what has to happen to a node for those behind it to proceed.
func holdOf(w walked, id string) hold {
	node := w.Node(id)
	if node == nil || node.State == graph.Excluded {
		return hold{}
	}
	what, err := id, w.unread[id]
	for _, m := range node.Members {
		if !m.Ready && m.Child.Object != nil {
			if what, err = refTo(wrap(m.Child.Object)).String(), m.Observed.Err; err != nil {
				break
			}
		}
	}
	switch {
	case errors.Is(err, errTerminating):
		return hold{id, what + " is gone"}
	case w.unread[id] != nil:
		return hold{id, what + " can be read"}
	case err != nil:
		return hold{id, what + " applies"}
	case node.State == graph.Broken:
		return hold{id, "the expression in " + id + " is fixed"}
	case !node.Rendered:
		return hold{id, id + " can be rendered"}
	case node.Node.External && len(node.Members) == 0:
		return hold{id, "the reference " + id + " exists"}
	}
	return hold{id, what + " is ready"}
}
