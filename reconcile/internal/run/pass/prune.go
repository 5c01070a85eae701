package pass

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// draftHold keeps a draft from pruning what the definition in force may still want.
var draftHold = assess.Hold{By: "draft", Until: "--prune is given"}

// prune follows the applies, and stores the inventory that they leave. With some releases, only
// a pass that finds an orphan shrinks it. Owned is the inventory from before the pass.
func (p *pass) prune(ctx context.Context, done *assess.Assessment, owned applyset.Inventory, out *outcome) error {
	tried := done.Walk.Inventory
	for _, key := range p.request.Memory.creates.children(func(c *create) bool { return c.unanswered }) {
		tried = tried.With(key.Kind, key.Namespace)
	}
	inventory := owned.Union(tried)
	if done.HoldOnPruning(ctx).Holds() {
		return p.writer.writeInventory(ctx, inventory)
	}
	if err := p.reclaim(ctx, done.Walk); err != nil {
		return err
	}

	var removal assess.Removal
	// What leaves the inventory is never looked for again, so the cache is not enough.
	for _, from := range []assess.Freshness{assess.Cached, assess.Fresh} {
		removal = p.removal(ctx, done, from)
		obstacles, err := p.remove(ctx, done.Phase, removal)
		if err != nil {
			return err
		}
		out.obstacles = append(out.obstacles, obstacles...)
		if emptied := len(obstacles) == 0 && !removal.HasHeld() && !removal.Partial; !emptied || inventory.Equal(tried) {
			break
		}
		if from == assess.Fresh {
			inventory, out.again = tried, true // that pass drops the informers
		} else if !removal.HasUnwanted() && !p.instance.Compiled.KroVersion.ExactInventory {
			break
		}
	}
	if !removal.Partial {
		p.request.Memory.children.keepOnly(done.Walk)
	}
	for _, kind := range removal.Unserved {
		inventory = inventory.Without(kind).Union(tried)
	}
	return p.writer.writeInventory(ctx, inventory)
}
