package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"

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

// EventTable returns a printer of table rows, which writes once for each event.
// The header comes with the first row. It is not safe for concurrent use.
func EventTable(w io.Writer, style Style) func(reconcile.Event) error {
	t := newTable(style, []column{
		{title: "TIME", width: 8, widest: 8},
		{title: "INSTANCE", width: 12, widest: 36},
		{title: "EVENT", width: 7, widest: 10},
		{title: "RESOURCE", width: 23, widest: 36},
	}, "DETAIL")
	return func(e reconcile.Event) error {
		instance := cell{text: "-"}
		if e.Instance != "" {
			instance = cell{e.Instance, toneOfName(e.Instance)}
		}
		row, err := t.row([]cell{
			{e.Time.Format("15:04:05"), color.Faint},
			instance,
			{string(e.Type), toneOfEvent(e.Type)},
			{text: subject(e)},
		}, detail(e))
		if err != nil {
			return err
		}
		return write(w, row)
	}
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
	case reconcile.EventGraph:
		return color.FgBlue
	default:
		return color.Faint
	}
}
