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
	stale := when(o.Stale > 0, fmt.Sprintf("; %d with an out-of-date status (%s)", o.Stale, abbreviateList(o.StaleInstances)))
	closing := uncheckedLines(style, o.Unchecked) + style.paragraph(kro, span{text: replicasText(o.Graphs)}, span{" " + scopeText(o.Scope) + stale + ".", color.Bold})
	graphs, graphsErr := graphRows(style, o.Graphs)
	causes, causesErr := causeRows(style, o.Instances, now)
	if err := cmp.Or(graphsErr, causesErr); err != nil {
		return err
	}
	return write(w, join("\n", graphs, causes, borrowedLines(style, o.Borrowed), closing))
}

// replicasText returns a sentence that names the replicas of this plugin that run in kro's place, or "" if there are none.
func replicasText(graphs []api.GraphHealth) string {
	var names []string
	for _, g := range graphs {
		names = append(names, g.Replicas...)
	}
	slices.Sort(names)
	return when(len(names) > 0, " kubectl rgd reconcile is running instead ("+abbreviateList(slices.Compact(names))+").")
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
	return text + when(len(borrowed) > 0, style.paragraph(span{text: "and " + count(len(borrowed), "more borrowed instance") + "; use -o json to list them"}))
}

func graphRows(style Style, graphs []api.GraphHealth) (string, error) {
	if len(graphs) == 0 {
		return "No RGDs found.\n", nil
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
		cell := span{text: cmp.Or(stateTally(others), "-")}
		if others[api.StateDegraded] > 0 {
			cell.color = stateColor(api.StateDegraded)
		}
		rows = append(rows, append(row, cell))
	}
	t := fitTable(style, strings.Fields("GRAPH KIND STATE REVISION READY WAITING FAILED DRIFTED OTHER"), rows, style.columns()/5)
	text, err := t.render(slices.Insert(rows, 0, t.header()))
	for _, g := range graphs {
		if len(g.Revisions) > 0 {
			text += style.wrap(spaces(2), spaces(4), span{text: g.Name + ": " + revisionCounts(g.Revisions)})
		}
		for _, why := range g.Why {
			text += style.wrap(spaces(2), spaces(4), span{g.Name + ": " + why, color.FgRed})
		}
	}
	return text, err
}

// revisionCounts returns a text such as "2 instances on revision 4, 1 on revision 3".
func revisionCounts(counts []api.RevisionCount) string {
	parts := make([]string, len(counts))
	for i, c := range counts {
		parts[i] = fmt.Sprintf("%s on revision %d", cmp.Or(when(i == 0, count(c.Instances, "instance")), strconv.Itoa(c.Instances)), c.Revision)
	}
	return strings.Join(parts, ", ")
}

// A causeGroup is the instances that share a root cause.
type causeGroup struct {
	cause api.RootCause
	first api.Unhealthy
	size  int
	// since is the earliest time at which one of the instances became unhealthy.
	since time.Time
}

// groupByCause counts each instance under every one of its causes, and returns the most severe group first.
func groupByCause(instances []api.Unhealthy) []*causeGroup {
	groups := map[int]*causeGroup{}
	for _, u := range instances {
		for i, c := range u.Causes {
			if slices.ContainsFunc(u.Causes[:i], func(earlier api.RootCause) bool { return earlier.Group == c.Group }) {
				continue
			}
			g := cmp.Or(groups[c.Group], &causeGroup{cause: c, first: u})
			if g.size++; g.since.IsZero() || !u.Since.IsZero() && u.Since.Before(g.since) {
				g.since = u.Since
			}
			groups[c.Group] = g
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *causeGroup) int { return cmp.Compare(a.cause.Group, b.cause.Group) })
}

// causeRows returns a row for each root cause, with the first of its instances and their number.
func causeRows(style Style, instances []api.Unhealthy, now time.Time) (string, error) {
	severalGraphs := slices.ContainsFunc(instances, func(u api.Unhealthy) bool { return u.Graph != instances[0].Graph })
	groups := groupByCause(instances)
	var rows [][]span
	for _, g := range groups[:min(len(groups), listedCauses)] {
		who := join(" ", when(severalGraphs, g.first.Graph), g.first.Instance) + when(g.size > 1, fmt.Sprintf(", and %d more", g.size-1))
		rows = append(rows, []span{{text: who}, {string(g.cause.State), stateColor(g.cause.State)}, {text: cmp.Or(age(g.since, now), "-")}, {text: g.cause.Why}})
	}
	text, err := fitTable(style, make([]string, 4), rows, style.columns()*2/5).render(rows)
	if rest := len(groups) - len(rows); rest > 0 {
		text += style.paragraph(span{text: "and " + count(rest, "more cause") + "; to see them, name a graph or use -o json"})
	}
	return text, err
}
