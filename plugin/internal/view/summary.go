package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// These keep a large fleet from pushing the totals off the screen.
const listedUnready, listedDrift = 50, 10

// Summary writes how a run ended. Applied is false for a run that only watched.
func Summary(w io.Writer, style Style, s reconcile.Summary, applied bool) error {
	states := tally(
		amount{s.Ready, "ready"}, amount{s.Suspended, "suspended"},
		amount{s.Waiting, "waiting"}, amount{s.Failed, "failed"},
	)
	headline := join(": ", scopeText(s.Scope), join("; ", states, tally(amount{s.Gone, "gone"})))
	took := when(s.TimedOut, "timed out ") + "after " + roundDuration(s.Elapsed).String()
	text := style.paragraph(span{fmt.Sprintf("%s (%s).", headline, took), color.Bold}, span{text: assumption(s.KroVersions)})
	text += unreadyLines(style, s.Unready)
	if activity := activityText(s.Events); activity != "" {
		text += style.paragraph(span{text: "Events: " + activity + "." + when(!applied, " Nothing was written.")})
	}
	text += driftLines(style, s.Drift)
	if s.Unserved > 0 {
		text += style.paragraph(span{text: unservedText(s)})
	}
	return write(w, text)
}

func unservedText(s reconcile.Summary) string {
	const steps = "run kubectl delete --wait=false and then kubectl rgd reconcile --once with the same graph"
	keep := count(s.Unserved, "instance") + " " + agree(s.Unserved, "keeps", "keep")
	if s.KroMayServe {
		return keep + " a finalizer. To finish a deletion where kro is not running, " + steps + "."
	}
	return keep + " a finalizer that neither this run nor kro serves now. To finish a deletion, " + steps + ", or install kro."
}

func unreadyLines(style Style, unready []reconcile.Unready) (lines string) {
	severalGraphs := slices.ContainsFunc(unready, func(u reconcile.Unready) bool { return u.Graph != unready[0].Graph })
	for _, u := range unready[:min(len(unready), listedUnready)] {
		state := style.paint(color.FgYellow, "waiting")
		if u.Failed {
			state = style.paint(color.FgRed, "failed") + " "
		}
		lead := "  " + state + "  "
		lines += style.flow(lead, spaces(twwidth.Width(lead)), span{text: join(": ", join(" ", when(severalGraphs, u.Graph), u.Instance), u.Message)})
	}
	return lines + when(len(unready) > listedUnready, fmt.Sprintf("  and %d more; kubectl rgd status groups them\n", len(unready)-listedUnready))
}

func driftLines(style Style, drift []reconcile.DriftCount) (lines string) {
	for i, d := range drift[:min(len(drift), listedDrift)] {
		lead := fmt.Sprintf("  %*d  ", len(fmt.Sprint(drift[0].Count)), d.Count)
		what := cmp.Or(d.Manager, "(unknown)") + ": " + d.Kind + " " + cmp.Or(d.Path, "deleted or unlabelled")
		lines += when(i == 0, "Drift by manager and field:\n") + style.flow(lead, spaces(len(lead)), span{text: what})
	}
	return lines + when(len(drift) > listedDrift, fmt.Sprintf("  and %d more\n", len(drift)-listedDrift))
}

func activityText(events map[reconcile.EventType]int) string {
	var amounts []amount
	for _, t := range []reconcile.EventType{
		reconcile.EventCreate, reconcile.EventUpdate, reconcile.EventDelete, reconcile.EventRelease, reconcile.EventAdopt,
		reconcile.EventDrift, reconcile.EventRepair, reconcile.EventConflict, reconcile.EventError,
	} {
		amounts = append(amounts, amount{events[t], strings.ToLower(string(t)) + when(events[t] != 1, "s")})
	}
	return tally(amounts...)
}

type amount struct {
	n    int
	what string
}

// tally reads "2 ready, 1 failed", and leaves out the zeros.
func tally(amounts ...amount) string {
	var parts []string
	for _, a := range amounts {
		parts = append(parts, when(a.n > 0, fmt.Sprintf("%d %s", a.n, a.what)))
	}
	return join(", ", parts...)
}

func roundDuration(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
