package view

import (
	"io"
	"strconv"
	"time"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// History writes a graph's revisions as a table.
func History(w io.Writer, style Style, history *api.RevisionList, now time.Time) error {
	if len(history.Revisions) == 0 {
		return write(w, Escape("The graph "+history.Graph+" has no revisions: kro has never accepted it.")+"\n")
	}
	t := table{style, []column{{"REVISION", 8}, {"AGE", 6}, {"IN FORCE", 8}}, "CHANGE", gap}
	rows := [][]span{t.header()}
	for _, r := range history.Revisions {
		rows = append(rows, []span{{text: strconv.FormatInt(r.Number, 10)}, {text: age(r.Created, now)}, {when(r.InForce, "yes"), color.FgGreen}, {text: r.Change}})
	}
	text, err := t.render(rows)
	if err != nil {
		return err
	}
	if history.Unaccepted {
		text += style.paint(color.FgYellow, "The ResourceGraphDefinition has another spec, which kro has not accepted.") + "\n"
	}
	return write(w, text)
}
