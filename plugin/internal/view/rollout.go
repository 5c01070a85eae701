package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// attachments returns the plan and the trees of an event, to be printed below its row.
func attachments(style Style, e api.Event) string {
	var b strings.Builder
	if e.Plan != nil {
		b.WriteString("\n")
		_ = PlanText(&b, style, e.Plan, false) // a Builder does not fail
	}
	for _, instance := range e.Trees {
		b.WriteString("\n" + layOutTree(style, new(instanceBranch(instance).folded()).rows("", "", e.Time), e.Time))
	}
	return b.String() + when(b.Len() > 0, "\n")
}

// WaveProgress returns one line that fits the terminal, or "" if the rollout waits for nothing.
func WaveProgress(style Style, p api.WaveProgress, now time.Time) string {
	if p.Step == "" {
		return ""
	}
	text := fmt.Sprintf("%s%s: %d of %d healthy", strings.ToUpper(p.Step[:1]), p.Step[1:], p.Healthy, p.Total)
	if left := p.SoakEnds.Sub(now).Round(time.Second); left > 0 {
		text += fmt.Sprintf(", %s of soak time left", left)
	}
	return twwidth.Truncate(text, max(style.columns()-1, minTextWidth))
}

// RolloutSummary writes how a rollout has ended in a cluster, as in "context prod". It adds undo, a command, if instances stay moved.
func RolloutSummary(w io.Writer, style Style, r api.RolloutResult, cluster, undo string) error {
	r.Scope.Where = join(" ", r.Scope.Where, "of "+cluster)
	skipped, undone := amount{r.Skipped, "skipped"}, amount{r.Undone, "moved back"}
	var headline, counts string
	switch r.Outcome {
	case api.RolloutComplete:
		headline, counts = "The rollout of %s is complete", tally(amount{r.Reached, "healthy on the new RGD"}, amount{r.Scope.Instances - r.Reached - r.Skipped, "not in any wave"}, skipped)
	case api.RolloutTried:
		headline, counts = "The trial of %s has passed", tally(amount{r.Reached, "tried and handed back"}, amount{r.Scope.Instances - r.Reached - r.Skipped, "not in any wave"}, skipped)
	case api.RolloutPlanned:
		headline, counts = "Every wave of %s passes the gate, and nothing was written", tally(skipped)
	case api.RolloutUndone:
		headline, counts = "The rollout of %s is undone", tally(undone)+when(r.Undone == 0, "no instance had to be moved back")
	default:
		headline, counts = "The rollout of %s has stopped", join(", ", tally(undone, amount{r.Left, "not moved back"})+when(r.Undone+r.Left == 0 && !r.IsMerged, "none moved"), tally(skipped))
	}
	text := style.paragraph(span{fmt.Sprintf(headline+" (after %s).", r.Graph, roundDuration(r.Elapsed)), color.Bold}, span{text: " " + join(": ", scopeText(r.Scope), counts) + "."})
	for _, line := range []string{sentence("Cause", r.Why), sentence("Still not healthy", r.Unrecovered)} {
		text += when(line != "", style.paragraph(span{line, color.FgRed}))
	}
	if r.Outcome == api.RolloutStopped && r.IsMerged {
		text += style.paragraph(span{text: "kro already runs the new RGD. To undo the change, revert the merge."})
	}
	// The command is on a line of its own and is never wrapped, so that it can be copied.
	return write(w, text+when(r.Left > 0, "To move them back:\n  "+style.paint(color.FgCyan, undo)+"\n"))
}

// PinsToCommit writes the annotation that each instance's file needs.
func PinsToCommit(w io.Writer, e *api.PinsInGitError) error {
	var b strings.Builder
	for _, instance := range e.Instances {
		fmt.Fprintf(&b, "  %s: %s\n", Escape(instance), e.Annotation)
	}
	return write(w, b.String())
}
