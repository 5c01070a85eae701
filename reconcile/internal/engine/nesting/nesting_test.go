package nesting

import (
	"testing"
)

func TestADescentOverrunsOnlyWhereNewInstancesMultiply(t *testing.T) {
	for name, c := range map[string]struct {
		depth, times    int
		exist, overruns bool
	}{
		"an instance's own children": {0, 2 * maxNew, false, false},
		"what the cluster holds":     {1, 2 * maxNew, true, false},
		"at the limit":               {1, maxNew, false, false},
		"past the limit":             {1, maxNew + 1, false, true},
		"one chain without end":      {maxDepth, 1, false, false},
		"two branches without end":   {maxDepth, 2, false, true},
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
