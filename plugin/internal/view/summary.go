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

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// These limits keep a long list of instances from pushing the totals off the screen.
const listedUnready, listedDrift = 50, 10

// Summary writes how a run ended, and the command that cleans up after it, if there is one. The
// summary of a run that writes, or of its dry run, names the cluster, as in "context prod".
func Summary(w io.Writer, style Style, s api.Summary, run api.RunOptions, cluster, cleanup string) error {
	if (run.Apply || run.Delete != nil) && cluster != "" {
		s.Scope.Where = join(" ", s.Scope.Where, "of "+cluster)
	}
	headline := headlineOf(s, run)
	took := when(s.TimedOut, "timed out ") + "after " + roundDuration(s.Elapsed).String()
	text := style.paragraph(span{fmt.Sprintf("%s (%s).", headline, took), color.Bold}, span{text: assumedVersionText(s.KroVersions)})
	text += unreadyLines(style, s.Unready)
	if activity := activityText(s.Events); activity != "" {
		text += style.paragraph(span{text: "Events: " + activity + "." + when(!run.Apply, " Nothing was written.")})
	}
	text += driftLines(style, s.Drift)
	if left := leftoversText(s, cleanup != ""); left != "" {
		text += style.paragraph(span{text: left})
	}
	// The cleanup command is on a line of its own and is never wrapped, so that it can be copied.
	return write(w, text+when(cleanup != "", "  "+style.paint(color.FgCyan, cleanup)+"\n"))
}

func headlineOf(s api.Summary, run api.RunOptions) string {
	unready, gone := []amount{{s.Waiting, "waiting"}, {s.Failed, "failed"}, {s.Degraded, "degraded"}}, amount{s.Gone, "deleted"}
	unrestored := amount{s.Unrestored, "not fully restored"}
	switch {
	case run.Delete != nil && !run.Apply:
		return join(": ", scopeText(s.Scope), tally(amount{s.Ready + s.Waiting, "would be deleted"}, unready[1]))
	case run.Delete != nil:
		s.Scope.Instances += s.Gone
		return join(": ", scopeText(s.Scope), tally(append([]amount{gone}, unready...)...))
	case run.HandBack:
		return join(": ", scopeText(s.Scope), tally(append([]amount{{s.HandedBack, "handed back"}, unrestored, {s.Suspended - s.HandedBack, "not borrowed"}}, unready...)...))
	}
	states := tally(append([]amount{{s.Ready, "ready"}, {s.Suspended, "suspended"}}, unready...)...)
	return join(": ", scopeText(s.Scope), join("; ", states, tally(gone, amount{s.HandedBack, "handed back"}, unrestored)))
}

// leftoversText describes what a run leaves in the cluster, and introduces the cleanup command.
func leftoversText(s api.Summary, hasCommand bool) string {
	keep := count(s.Unserved, "instance") + " " + plural(s.Unserved, "keeps", "keep") + " kro's finalizer"
	deletes := when(hasCommand, " To delete what this run has created:")
	switch {
	case s.Borrowed > 0:
		return count(s.Borrowed, "instance") + " " + plural(s.Borrowed, "stays", "stay") + " borrowed, so kro does not reconcile " + plural(s.Borrowed, "it", "them") + ". To hand back to kro:"
	case s.Unserved > 0 && s.KroMayServe:
		return keep + ", so kubectl delete will hang unless kro is running." + deletes
	case s.Unserved > 0:
		return keep + ", so kubectl delete will hang while no reconciler is running." + deletes
	}
	return when(hasCommand, "The CRD stays installed. To remove it:")
}

func unreadyLines(style Style, unready []api.Unready) (lines string) {
	severalGraphs := slices.ContainsFunc(unready, func(u api.Unready) bool { return u.Graph != unready[0].Graph })
	width := len(api.StateWaiting)
	for _, u := range unready {
		width = max(width, len(u.State))
	}
	for _, u := range unready[:min(len(unready), listedUnready)] {
		lead := "  " + pad(style.paint(stateColor(u.State), string(u.State)), width) + "  "
		lines += style.wrap(lead, spaces(twwidth.Width(lead)), span{text: join(": ", join(" ", when(severalGraphs, u.Graph), u.Instance), u.Message)})
	}
	return lines + when(len(unready) > listedUnready, fmt.Sprintf("  and %d more; kubectl rgd status groups them by cause\n", len(unready)-listedUnready))
}

func driftLines(style Style, drift []api.DriftCount) (lines string) {
	for i, d := range drift[:min(len(drift), listedDrift)] {
		lead := fmt.Sprintf("  %*d  ", len(fmt.Sprint(drift[0].Count)), d.Count)
		what := cmp.Or(d.Manager, "(unknown)") + ": " + d.Kind + " " + cmp.Or(d.Path, "deleted or unlabelled")
		lines += when(i == 0, "Drift by manager and field:\n") + style.wrap(lead, spaces(len(lead)), span{text: what})
	}
	return lines + when(len(drift) > listedDrift, fmt.Sprintf("  and %d more\n", len(drift)-listedDrift))
}

func activityText(events map[api.EventType]int) string {
	var amounts []amount
	for _, t := range []api.EventType{
		api.EventCreate, api.EventUpdate, api.EventDelete, api.EventRelease, api.EventAdopt,
		api.EventDrift, api.EventRepair, api.EventConflict, api.EventError,
	} {
		amounts = append(amounts, amount{events[t], strings.ToLower(string(t)) + when(events[t] != 1, "s")})
	}
	return tally(amounts...)
}

type amount struct {
	n    int
	what string
}

// tally formats amounts as "2 ready, 1 failed", and leaves out the zeros.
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
