package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// listedUnready keeps a large fleet from pushing the totals off the screen.
const listedUnready = 50

// Summary writes how a run ended. Applied is false for a run that only watched.
func Summary(w io.Writer, style Style, s reconcile.Summary, applied bool) error {
	states := tally(
		amount{s.Ready, "ready"}, amount{s.Suspended, "suspended"},
		amount{s.Waiting, "waiting"}, amount{s.Failed, "failed"},
	)
	headline := join(": ", scopeText(s.Scope), join("; ", states, tally(amount{s.Gone, "gone"})))
	took := when(s.TimedOut, "timed out ") + "after " + roundDuration(s.Elapsed).String()
	lines := []string{style.paint(color.Bold, fmt.Sprintf("%s (%s).", headline, took)) + assumption(s.KroVersions)}
	lines = append(lines, unreadyLines(style, s.Unready)...)
	if activity := activityText(s.Events); activity != "" {
		lines = append(lines, "Events: "+activity+"."+when(!applied, " Nothing was written."))
	}
	if s.Unserved > 0 {
		lines = append(lines, fmt.Sprintf(
			"%s %s a finalizer that no controller serves now. To finish a deletion, run kubectl delete --wait=false "+
				"and then kubectl rgd reconcile --once with the same graph, or install kro.",
			count(s.Unserved, "instance"), agree(s.Unserved, "keeps", "keep")))
	}
	return write(w, strings.Join(lines, "\n")+"\n")
}

func unreadyLines(style Style, unready []reconcile.Unready) []string {
	severalGraphs := false
	for _, u := range unready {
		severalGraphs = severalGraphs || u.Graph != unready[0].Graph
	}
	var lines []string
	for _, u := range unready[:min(len(unready), listedUnready)] {
		state := style.paint(color.FgYellow, "waiting")
		if u.Failed {
			state = style.paint(color.FgRed, "failed") + " "
		}
		lines = append(lines, "  "+state+"  "+Escape(join(": ", join(" ", when(severalGraphs, u.Graph), u.Instance), u.Message)))
	}
	if more := len(unready) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; kubectl rgd tree shows them all", more))
	}
	return lines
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
