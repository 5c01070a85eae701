package pass

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
)

func TestRepairsBackOffOnceThereIsARival(t *testing.T) {
	for name, c := range map[string]struct {
		repairs int
		// gap is the time before each repair, and idle the time after the last.
		gap, idle   time.Duration
		wantBackoff time.Duration
		wantRival   bool
	}{
		"no repair":                    {},
		"one repair short":             {repairs: rivalRounds - 1},
		"enough repairs":               {repairs: rivalRounds, wantBackoff: firstLoopDelay, wantRival: true},
		"each further repair doubles":  {repairs: rivalRounds + 2, wantBackoff: 4 * firstLoopDelay, wantRival: true},
		"the back-off has a limit":     {repairs: 100, wantBackoff: lastLoopDelay, wantRival: true},
		"the back-off runs down":       {repairs: 100, idle: time.Second, wantBackoff: lastLoopDelay - time.Second, wantRival: true},
		"the rival outlasts it":        {repairs: 100, idle: lastLoopDelay, wantRival: true},
		"the rival has stopped":        {repairs: 100, idle: rivalGap},
		"repairs just within the gap":  {repairs: rivalRounds, gap: rivalGap, wantBackoff: firstLoopDelay, wantRival: true},
		"repairs just outside the gap": {repairs: 100, gap: rivalGap + time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			var r rivalry
			for range c.repairs {
				time.Sleep(c.gap)
				r.repairs.add(rivalGap)
			}
			time.Sleep(c.idle)
			if got := max(r.repairs.remaining(rivalRounds), 0); got != c.wantBackoff || r.established() != c.wantRival {
				t.Errorf("%s: the back-off is %v and established is %t, want %v and %t", name, got, r.established(), c.wantBackoff, c.wantRival)
			}
		})
	}
}

func TestChurnFindsWhatChangesInEveryPass(t *testing.T) {
	shop := assesstest.NewScene(t, assesstest.ShopGraph).Compiled.Graph
	edited := assesstest.NewScene(t, assesstest.ShopGraph).Compiled.Graph
	web := []string{"web"}
	for name, c := range map[string]struct {
		passes int
		nodes  []string
		status bool
		// gap is how long each pass comes after the end of the back-off.
		gap  time.Duration
		then func(*churn)

		wantUnstable string
		wantBackoff  time.Duration
	}{
		"one pass short":            {passes: churnRounds - 1, nodes: web},
		"a node":                    {passes: churnRounds, nodes: web, wantUnstable: "web", wantBackoff: firstLoopDelay},
		"the status":                {passes: churnRounds, status: true, wantUnstable: statusNode, wantBackoff: firstLoopDelay},
		"a node before the status":  {passes: churnRounds, nodes: web, status: true, wantUnstable: "web", wantBackoff: firstLoopDelay},
		"a back-off is not a pause": {passes: 50, nodes: web, gap: churnGap, wantUnstable: "web", wantBackoff: lastLoopDelay},
		"slow changes":              {passes: 50, nodes: web, gap: churnGap + time.Millisecond},
		"the changes stop":          {passes: churnRounds, nodes: web, then: func(*churn) { time.Sleep(firstLoopDelay + churnGap) }},
		"a pass keeps the status":   {passes: churnRounds, status: true, then: func(c *churn) { c.note(nil, false) }},
		"the instance is edited":    {passes: churnRounds, nodes: web, then: func(c *churn) { c.resetIfInputChanged(shop, 2) }},
		"the graph is edited":       {passes: churnRounds, nodes: web, then: func(c *churn) { c.resetIfInputChanged(edited, 1) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			var ch churn
			for range c.passes {
				ch.resetIfInputChanged(shop, 1)
				_, backoff := ch.backoff()
				time.Sleep(max(backoff, 0) + c.gap)
				ch.note(c.nodes, c.status)
			}
			if c.then != nil {
				c.then(&ch)
			}
			obstacle, backoff := ch.backoff()
			if obstacle.Node != c.wantUnstable || backoff != c.wantBackoff || ch.unstable() != (c.wantUnstable != "") {
				t.Errorf("%s: %q backs off for %v and unstable is %t, want %q and %v", name, obstacle.Node, backoff, ch.unstable(), c.wantUnstable, c.wantBackoff)
			}
		})
	}
}
