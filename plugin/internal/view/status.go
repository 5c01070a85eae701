package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// listedCauses limits each list in the overview, so that it fits on one screen.
const listedCauses = 15

// StatusText writes the graphs, why instances are unhealthy, and whether kro is running. Ages are relative to now.
func StatusText(w io.Writer, style Style, o *api.Overview, now time.Time) error {
	kro := span{text: o.Kro.Describe() + "."}
	if o.Kro.State == api.LivenessDead {
		kro.color = color.FgRed
	}
	stale := when(o.Stale > 0, fmt.Sprintf("; the status of %d is out of date (%s)", o.Stale, abbreviateList(o.StaleInstances)))
	closing := uncheckedLines(style, o.Unchecked) + style.paragraph(kro, span{" " + scopeText(o.Scope) + stale + ".", color.Bold})
	graphs, graphsErr := graphRows(style, o.Graphs)
	causes, causesErr := causeRows(style, o.Instances, now)
	if err := cmp.Or(graphsErr, causesErr); err != nil {
		return err
	}
	return write(w, join("\n", graphs, causes, borrowedLines(style, o.Borrowed), closing))
}

// borrowedLines returns a line for each group of consecutive instances with the same graph and loan.
func borrowedLines(style Style, borrowed []api.BorrowedInstance) (text string) {
	for lines := 0; len(borrowed) > 0 && lines < listedCauses; lines++ {
		first, names := borrowed[0], []string(nil)
		for ; len(borrowed) > 0 && borrowed[0].Graph == first.Graph && borrowed[0].Loan == first.Loan; borrowed = borrowed[1:] {
			names = append(names, borrowed[0].Instance)
		}
		text += style.paragraph(span{text: first.Graph + " " + abbreviateList(names) + ": "}, span{first.String(), color.FgYellow})
	}
	return text + when(len(borrowed) > 0, style.paragraph(span{text: "and " + count(len(borrowed), "more borrowed instance") + "; use -o json"}))
}

func graphRows(style Style, graphs []api.GraphHealth) (string, error) {
	if len(graphs) == 0 {
		return "There is no graph.\n", nil
	}
	counted := []api.State{api.StateReady, api.StateWaiting, api.StateFailed, api.StateDrifted}
	var rows [][]span
	for _, g := range graphs {
		row := []span{{text: g.Name}, {text: g.Kind}, {text: string(g.State)}, {text: cmp.Or(when(g.Revision > 0, strconv.FormatInt(g.Revision, 10)), "-")}}
		if g.State != api.GraphActive {
			row[2].color = color.FgRed
		}
		others := maps.Clone(g.Counts)
		for _, state := range counted {
			cell := span{text: cmp.Or(when(g.Counts != nil, strconv.Itoa(g.Counts[state])), "-")}
			if g.Counts[state] > 0 {
				cell.color = stateColor(state)
			}
			row = append(row, cell)
			delete(others, state)
		}
		rows = append(rows, append(row, span{text: cmp.Or(stateTally(others), "-")}))
	}
	t := fitTable(style, strings.Fields("GRAPH KIND STATE REVISION READY WAITING FAILED DRIFTED OTHER"), rows, style.columns()/5)
	text, err := t.render(slices.Insert(rows, 0, t.header()))
	for _, g := range graphs {
		for _, why := range g.Why {
			text += style.wrap(spaces(2), spaces(4), span{g.Name + ": " + why, color.FgRed})
		}
	}
	return text, err
}

// causeRows returns a row for each group of instances with the same cause. It shows the first instance and the group's oldest age.
func causeRows(style Style, instances []api.Unhealthy, now time.Time) (string, error) {
	severalGraphs := slices.ContainsFunc(instances, func(u api.Unhealthy) bool { return u.Graph != instances[0].Graph })
	var rows [][]span
	for len(instances) > 0 && len(rows) < listedCauses {
		first, size := instances[0], 0
		for ; size < len(instances) && instances[size].Group == first.Group; size++ {
			if since := instances[size].Since; first.Since.IsZero() || !since.IsZero() && since.Before(first.Since) {
				first.Since = since
			}
		}
		who := join(" ", when(severalGraphs, first.Graph), first.Instance) + when(size > 1, fmt.Sprintf(", and %d more", size-1))
		rows = append(rows, []span{{text: who}, {string(first.State), stateColor(first.State)}, {text: cmp.Or(age(first.Since, now), "-")}, {text: first.Why}})
		instances = instances[size:]
	}
	text, err := fitTable(style, make([]string, 4), rows, style.columns()*2/5).render(rows)
	if len(instances) > 0 {
		text += style.paragraph(span{text: "and " + count(len(instances), "more instance") + " with other causes; name a graph, or use -o json"})
	}
	return text, err
}
