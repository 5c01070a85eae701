package view

import (
	"io"
	"strconv"
	"strings"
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
	var b strings.Builder
	b.WriteString(t.header())
	for _, r := range history.Revisions {
		b.WriteString(t.row(span{text: strconv.FormatInt(r.Number, 10)}, span{text: age(r.Created, now)}, span{when(r.InForce, "yes"), color.FgGreen}, span{text: r.Change}))
	}
	if history.Unaccepted {
		b.WriteString(style.paint(color.FgYellow, "The ResourceGraphDefinition has another spec, which kro has not accepted.") + "\n")
	}
	return write(w, b.String())
}
