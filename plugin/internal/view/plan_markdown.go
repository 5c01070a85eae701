package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	// commentLimit is the most characters that GitHub allows in a comment. We count bytes, which can only overestimate.
	commentLimit = 65_536
	// reservedSize leaves room for the <details> tags, the note on what was cut, and a few words that a workflow may add.
	reservedSize = 1500
	// These limits keep one line, block or list from crowding out the rest.
	maxLineLength = 1000
	maxBlockSize  = commentLimit / 4
	maxListItems  = 10
)

// A Baseline says what a plan was compared with: a cluster, the earlier files, or both. Context may be empty.
type Baseline struct {
	IsOffline bool
	Context   string
	From      []string
}

// PlanMarkdown writes a plan as a pull request comment: data loss first, then other deletes and failures, and the rest in a collapsed section. Text from
// the cluster appears only in code spans and blocks, where it cannot create links, mentions or formatting.
func PlanMarkdown(w io.Writer, plan *api.Plan, baseline Baseline, expand bool) error {
	var c prComment
	c.text.WriteString("### " + markdownTitle(plan.Graphs, baseline) + "\n\n")
	c.text.WriteString("**" + markdownText(c.clipped(totalsText(plan))) + "**" + assumedVersionText(plan.KroVersions) + "\n")
	c.text.WriteString(when(plan.Gate != nil, "\n**"+gateText(plan.Gate)+"**\n"))
	for i, what := range uncheckedOf(plan)[:min(len(plan.Unchecked), maxListItems)] {
		c.text.WriteString(when(i == 0, "\nNot checked:\n\n") + "- " + codeSpan(c.clipped(what)) + "\n")
	}
	if more := len(plan.Unchecked) - maxListItems; more > 0 {
		fmt.Fprintf(&c.text, "- and %d more\n", more)
	}

	risky, rest := sections(filterPlan(plan, true), expand), sections(filterPlan(plan, false), expand)
	c.cutRisky = c.add(risky, expand)
	if len(rest) > 0 {
		c.text.WriteString("\n<details><summary>" + when(len(risky) > 0, "Other changes") + when(len(risky) == 0, "Changes") + "</summary>\n")
		c.cutOther = c.add(rest, expand)
		c.text.WriteString("\n</details>\n")
	}
	return write(w, c.text.String()+c.noteOnCuts())
}

func markdownTitle(graphs []string, baseline Baseline) string {
	const longestName = 100
	spans := func(names []string) string {
		return abbreviateList(mapped(names, func(name string) string { return codeSpan(shorten(name, longestName)) }))
	}
	title := "Plan" + when(len(graphs) > 0, " for "+spans(graphs))
	switch {
	case baseline.IsOffline:
		title += " without a cluster"
	case baseline.Context != "":
		title += " in context " + spans([]string{baseline.Context})
	}
	return title + when(len(baseline.From) > 0 && !slices.Contains(baseline.From, "-"), ", from "+spans(baseline.From))
}

func isRisky(o api.ObjectPlan) bool {
	return losesData(o) || o.Action == api.ActionDelete || o.Action == api.ActionFail || o.Unreadable || len(o.Invalidates) > 0 ||
		slices.ContainsFunc(o.Changes, func(c api.Change) bool { return c.Breaking })
}

// filterPlan returns only the risky entries of a plan, such as deletes and failures, or only the other entries.
func filterPlan(plan *api.Plan, risky bool) *api.Plan {
	pick := func(entries []api.ObjectPlan) []api.ObjectPlan {
		return slices.DeleteFunc(slices.Clone(entries), func(o api.ObjectPlan) bool { return isRisky(o) != risky })
	}
	picked := &api.Plan{Definitions: pick(plan.Definitions), CRDs: pick(plan.CRDs), Others: pick(plan.Others)}
	for _, p := range plan.Instances {
		isBare := len(p.Entries()) == 0 && p.Status == nil
		p.Objects, p.Self, p.Untouched = pick(p.Entries()), nil, nil
		if p.Status.TurnsUnready() != risky {
			p.Status = nil
		}
		if len(p.Objects) > 0 || p.Status != nil || isBare && !risky {
			picked.Instances = append(picked.Instances, p)
		}
	}
	return picked
}

// A prComment builds Markdown that stays within commentLimit, and counts what it has left out.
type prComment struct {
	text strings.Builder
	// cutRisky and cutOther count the lines that were left out, and shortened counts the lines that were clipped.
	cutRisky, cutOther, shortened int
}

func (c *prComment) clipped(text string) string {
	if len(text) <= maxLineLength {
		return text
	}
	c.shortened++
	return strings.ToValidUTF8(text[:maxLineLength], "") + "…"
}

// add writes as much of the sections as fits, and returns the number of lines that it left out.
func (c *prComment) add(all []section, expand bool) (cut int) {
	for _, s := range all {
		heading := "\n#### " + codeSpan(c.clipped(s.title)) + strings.TrimPrefix(s.heading(), s.title) + "\n"
		room := commentLimit - reservedSize - c.text.Len() - len(heading)
		if len(all) > 1 {
			room = min(room, maxBlockSize)
		}
		lines := s.body(expand)
		block, shown := c.diffBlock(lines, room)
		if room < 0 || shown == 0 && len(lines) > 0 {
			cut += max(len(lines), 1)
			continue
		}
		c.text.WriteString(heading + block)
		cut += len(lines) - shown
	}
	return cut
}

// diffBlock returns a diff code block with the first lines that fit. Markers go in the first column, so that GitHub colours them.
func (c *prComment) diffBlock(lines []line, room int) (block string, shown int) {
	const moreRoom = 50
	var b strings.Builder
	fence := "```"
	for i, note := range notes(lines) {
		l := lines[i]
		margin := spaces(l.indent - objectIndent + len(l.marker))
		text := c.clipped(Escape(l.marker+margin+l.text+note.text)) + "\n"
		longer := fenceFor(text, len(fence))
		if b.Len()+len(text)+2*len(longer)+moreRoom > room {
			fmt.Fprintf(&b, "… %s cut\n", count(len(lines)-shown, "more line"))
			break
		}
		b.WriteString(text)
		fence, shown = longer, shown+1
	}
	return when(shown > 0, "\n"+fence+"diff\n"+b.String()+fence+"\n"), shown
}

func (c *prComment) noteOnCuts() string {
	cuts := tally(
		amount{c.cutRisky, plural(c.cutRisky, "line", "lines") + " about deletions and failures"},
		amount{c.cutOther, plural(c.cutOther, "line", "lines") + " about other changes"},
		amount{c.shortened, plural(c.shortened, "end of a long line", "ends of long lines")},
	)
	return when(cuts != "", "\n**Left out to fit in a comment: "+cuts+".** The totals include everything; use `-o text` for the whole plan.\n")
}
