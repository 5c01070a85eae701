package view

import (
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/fatih/color"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// History writes a graph's revisions as a table.
func History(w io.Writer, style Style, history *reconcile.RevisionList, now time.Time) error {
	if len(history.Revisions) == 0 {
		return write(w, Escape("The graph "+history.Graph+" has no revisions: kro has never accepted it.")+"\n")
	}
	t := newTable(style, []column{{"REVISION", 8, 8}, {"AGE", 6, 6}, {"IN FORCE", 8, 8}}, "CHANGE")
	var b strings.Builder
	for _, r := range history.Revisions {
		row, err := t.row([]cell{
			{text: strconv.FormatInt(r.Number, 10)},
			{text: duration.HumanDuration(max(now.Sub(r.Created), 0))},
			{when(r.InForce, "yes"), color.FgGreen},
		}, r.Change)
		if err != nil {
			return err
		}
		b.WriteString(row)
	}
	if history.Unaccepted {
		b.WriteString(style.paint(color.FgYellow, "The ResourceGraphDefinition has another spec, which kro has not accepted.") + "\n")
	}
	return write(w, b.String())
}
