package view

import (
	"cmp"
	"io"
	"slices"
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
	t := table{style, []column{{"REVISION", 8}, {"AGE", 6}, {"IN USE", 8}}, "CHANGE", gap}
	isPinned, missing := len(history.Running) > 0, slices.Clone(history.Running)
	if isPinned {
		t.columns[2] = column{"INSTANCES", 9}
	}
	rows := [][]span{t.header()}
	for _, r := range history.Revisions {
		use := span{cmp.Or(when(isPinned, "0"), when(r.InForce, "yes")), plain}
		if i := slices.IndexFunc(missing, func(c api.RevisionCount) bool { return c.Revision == r.Number }); i >= 0 {
			use.text = strconv.Itoa(missing[i].Instances)
			missing = slices.Delete(missing, i, i+1)
		}
		if r.InForce {
			use.color = color.FgGreen
		}
		rows = append(rows, []span{{text: strconv.FormatInt(r.Number, 10)}, {text: age(r.Created, now)}, use, {text: r.Change}})
	}
	text, err := t.render(rows)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		text += style.paragraph(span{"Some instances are on revisions that no longer exist: " + revisionCounts(missing) + ".", color.FgRed})
	}
	if history.Unaccepted {
		text += style.paint(color.FgYellow, "The RGD differs from the revision in use: kro has not accepted the latest edit.") + "\n"
	}
	return write(w, text)
}
