package assess

import (
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
)

const reasonMapOrder = "MapOrder"

// WhyKroRewrites says why kro would never stop updating the child, or returns "".
func (c *Child) WhyKroRewrites(ctx context.Context) string {
	at, found := c.Rendered.UnorderedValue(ctx)
	if !found {
		return ""
	}
	return "kro keeps rewriting it: " + at.String() + " takes its order from a map, which kro iterates in random order; sort the keys first, as in m.map(k, k).sort()"
}

// withRewrites adds a finding for each child that kro keeps rewriting. It explains an unfinished rollout, and so takes the place of one.
func (a *Assessment) withRewrites(ctx context.Context, findings Findings, kroServes func() bool) Findings {
	if a.Phase != Converging || kroServes == nil {
		return findings
	}
	var rewrites Findings
	for _, c := range a.Walk.Children {
		if why := c.WhyKroRewrites(ctx); why != "" && c.Action.IsManaged() && kroServes() {
			problem := health.Problem{Text: why, Reason: reasonMapOrder}
			f := Finding{Obstacle: degraded(reasonMapOrder, why, problem), Problem: problem, Started: true}
			f.Node, f.Object = c.Node().ID, c.Ref()
			findings = slices.DeleteFunc(findings, func(other Finding) bool { return other.Object == f.Object })
			rewrites = append(rewrites, f)
		}
	}
	return append(rewrites, findings...)
}
