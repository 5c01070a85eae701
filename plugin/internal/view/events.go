package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// changesPerRow is the most changes of an event that a row lists.
const changesPerRow = 3

// EventLines returns a function that prints each event as one line of JSON.
func EventLines(w io.Writer) func(api.Event) error {
	return func(e api.Event) error {
		// The outer Time field shadows the event's, so that the time always has three fractional digits.
		return writeJSON(w, struct {
			Time string `json:"time"`
			api.Event
		}{e.Time.UTC().Format("2006-01-02T15:04:05.000Z07:00"), e}, "")
	}
}

// eventTable sizes the columns for a whole run. In a terminal, INSTANCE and RESOURCE shrink until DETAIL has enough room.
func eventTable(style Style, outline api.Outline) table {
	const (
		roomy                         = 100
		leastInstance, leastResource  = 12, 16
		usualResource, longestInPipes = 23, 80
	)
	resource := max(len(outline.Object), usualResource, len(when(style.columns() == 0, outline.CRD)))
	t := table{style: style, textTitle: "DETAIL", gap: gap, columns: []column{
		{"TIME", len(time.TimeOnly)}, {"INSTANCE", min(max(len(outline.Instance), leastInstance), longestInPipes)},
		{"EVENT", len(api.EventConnection)}, {"RESOURCE", min(resource, longestInPipes)},
	}}
	width, instances, resources := style.columns(), &t.columns[1], &t.columns[3]
	if width > 0 && width < roomy {
		t.gap, t.columns[2].width = "  ", len(api.EventConflict)
	}
	for width > 0 && width-t.textColumn() < max(minTextWidth, width/3) && (instances.width > leastInstance || resources.width > leastResource) {
		if instances.width-leastInstance > resources.width-leastResource {
			instances.width--
		} else {
			resources.width--
		}
	}
	return t
}

func eventRow(e api.Event) []span {
	instance := span{text: "-"}
	if e.Instance != "" {
		instance = span{e.Instance, nameColor(e.Instance)}
	}
	return []span{{e.Time.Format(time.TimeOnly), color.Faint}, instance, {string(e.Type), eventColor(e.Type)}, {text: subject(e)}, {text: detail(e)}}
}

func subject(e api.Event) string {
	return cmp.Or(objectText(e.Object, e.Instance), e.Resource, e.Node, when(e.Instance == "", e.Graph), "-")
}

func detail(e api.Event) string {
	text := join("; ", e.Message, changesText(e))
	switch {
	case !e.Pending || strings.Contains(e.Message, "would "):
	case e.Type == api.EventCreate, e.Type == api.EventUpdate, e.Type == api.EventDelete,
		e.Type == api.EventRelease, e.Type == api.EventAdopt, e.Type == api.EventRepair:
		text = join(": ", "would "+strings.ToLower(string(e.Type)), text)
	case e.Type == api.EventDrift:
		text = join("; ", text, "would repair")
	default:
		text = join("; ", text, "would act")
	}
	return join(" ", text, when(e.Count > 0, fmt.Sprintf("(%d more %s)", e.Count, plural(e.Count, "time", "times"))))
}

func changesText(e api.Event) string {
	format := updateText
	if e.Type == api.EventDrift || e.Type == api.EventConflict {
		format = driftText
	}
	parts := mapped(e.Changes[:min(len(e.Changes), changesPerRow)], format)
	if more := len(e.Changes) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

func eventColor(t api.EventType) color.Attribute {
	switch t {
	case api.EventCreate, api.EventRepair, api.EventReady, api.EventHealthy:
		return color.FgGreen
	case api.EventUpdate, api.EventAdopt, api.EventRelease:
		return color.FgCyan
	case api.EventWait, api.EventConnection:
		return color.FgYellow
	case api.EventDrift:
		return color.FgMagenta
	case api.EventDelete, api.EventDegraded, api.EventConflict, api.EventError:
		return color.FgRed
	case api.EventGraph, api.EventBorrow, api.EventWave:
		return color.FgBlue
	default:
		return color.Faint
	}
}
