package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// changesPerRow is how many of an event's changes a row spells out.
const changesPerRow = 3

// EventLines returns a printer of one JSON object a line.
func EventLines(w io.Writer) func(reconcile.Event) error {
	return func(e reconcile.Event) error {
		// The outer Time hides the event's, whose fraction varies in length.
		return writeJSON(w, struct {
			Time string `json:"time"`
			reconcile.Event
		}{e.Time.UTC().Format("2006-01-02T15:04:05.000Z07:00"), e}, "")
	}
}

// eventTable sizes the columns for a whole run. In a terminal, the names give way until the detail has its share.
func eventTable(style Style, outline reconcile.Outline) table {
	const (
		roomy                         = 100
		leastInstance, leastResource  = 12, 16
		usualResource, longestInPipes = 23, 80
	)
	resource := max(len(outline.Object), usualResource, len(when(style.columns() == 0, outline.CRD)))
	t := table{style: style, textTitle: "DETAIL", gap: gap, columns: []column{
		{"TIME", len(time.TimeOnly)}, {"INSTANCE", min(max(len(outline.Instance), leastInstance), longestInPipes)},
		{"EVENT", len(reconcile.EventConnection)}, {"RESOURCE", min(resource, longestInPipes)},
	}}
	width, instances, resources := style.columns(), &t.columns[1], &t.columns[3]
	if width > 0 && width < roomy {
		t.gap, t.columns[2].width = "  ", len(reconcile.EventConflict)
	}
	for width > 0 && width-t.textColumn() < max(narrowestText, width/3) && (instances.width > leastInstance || resources.width > leastResource) {
		if instances.width-leastInstance > resources.width-leastResource {
			instances.width--
		} else {
			resources.width--
		}
	}
	return t
}

func eventRow(t table, e reconcile.Event) string {
	instance := span{text: "-"}
	if e.Instance != "" {
		instance = span{e.Instance, toneOfName(e.Instance)}
	}
	return t.row(span{e.Time.Format(time.TimeOnly), color.Faint}, instance, span{string(e.Type), toneOfEvent(e.Type)}, span{text: subject(e)}, span{text: detail(e)})
}

func subject(e reconcile.Event) string {
	return cmp.Or(objectText(e.Object, e.Instance), e.Resource, e.Node, when(e.Instance == "", e.Graph), "-")
}

func detail(e reconcile.Event) string {
	text := join("; ", e.Message, changesText(e))
	switch {
	case !e.Pending || strings.Contains(e.Message, "would "):
	case e.Type == reconcile.EventCreate, e.Type == reconcile.EventUpdate, e.Type == reconcile.EventDelete,
		e.Type == reconcile.EventRelease, e.Type == reconcile.EventAdopt, e.Type == reconcile.EventRepair:
		text = join(": ", "would "+strings.ToLower(string(e.Type)), text)
	case e.Type == reconcile.EventDrift:
		text = join("; ", text, "would repair")
	default:
		text = join("; ", text, "would act")
	}
	return join(" ", text, when(e.Count > 0, fmt.Sprintf("(%d more %s)", e.Count, agree(e.Count, "time", "times"))))
}

func changesText(e reconcile.Event) string {
	spell := updateText
	if e.Type == reconcile.EventDrift || e.Type == reconcile.EventConflict {
		spell = driftText
	}
	var parts []string
	for _, c := range e.Changes[:min(len(e.Changes), changesPerRow)] {
		parts = append(parts, spell(c))
	}
	if more := len(e.Changes) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

func toneOfEvent(t reconcile.EventType) color.Attribute {
	switch t {
	case reconcile.EventCreate, reconcile.EventRepair, reconcile.EventReady:
		return color.FgGreen
	case reconcile.EventUpdate, reconcile.EventAdopt, reconcile.EventRelease:
		return color.FgCyan
	case reconcile.EventWait, reconcile.EventConnection:
		return color.FgYellow
	case reconcile.EventDrift:
		return color.FgMagenta
	case reconcile.EventDelete, reconcile.EventConflict, reconcile.EventError:
		return color.FgRed
	case reconcile.EventGraph, reconcile.EventBorrow:
		return color.FgBlue
	default:
		return color.Faint
	}
}
