package offline

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
)

func TestADescentOverrunsOnlyWhereNewInstancesMultiply(t *testing.T) {
	for name, c := range map[string]struct {
		depth, times    int
		exist, overruns bool
	}{
		"an instance's own children": {0, 2 * maxForeseen, false, false},
		"what the cluster holds":     {1, 2 * maxForeseen, true, false},
		"at the limit":               {1, maxForeseen, false, false},
		"past the limit":             {1, maxForeseen + 1, false, true},
		"one chain without end":      {assess.MaxNesting, 1, false, false},
		"two branches without end":   {assess.MaxNesting, 2, false, true},
	} {
		var d Descent
		for range c.times {
			d.Enters(c.depth, c.exist)
		}
		if d.Overran() != c.overruns || d.Enters(1, true) == c.overruns {
			t.Errorf("%s: overran is %t", name, d.Overran())
		}
	}
}
