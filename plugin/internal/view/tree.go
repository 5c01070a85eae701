package view

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// widestLabel keeps one long name from pushing every state off the screen.
const widestLabel = 64

// A branch is an instance, a node or an object.
type branch struct {
	label    string
	state    reconcile.State
	created  time.Time
	why      []string
	children []branch
}

// A treeRow is a branch, or without a state one of its reasons.
type treeRow struct {
	guide, label string
	state        reconcile.State
	created      time.Time
}

// TreeText writes each instance with its nodes and objects. Ages count up to now.
func TreeText(w io.Writer, style Style, forest *reconcile.Forest, now time.Time) error {
	var b strings.Builder
	states := map[reconcile.State]int{}
	var order []reconcile.State
	for _, instance := range forest.Instances {
		b.WriteString(layOutTree(style, instanceBranch(instance).rows("", ""), now) + "\n")
		if states[instance.State]++; states[instance.State] == 1 {
			order = append(order, instance.State)
		}
	}
	slices.Sort(order)
	var amounts []amount
	for _, state := range order {
		amounts = append(amounts, amount{states[state], string(state)})
	}
	return write(w, b.String()+style.paint(color.Bold, join(": ", scopeText(forest.Scope), tally(amounts...))+".")+assumption(forest.KroVersions)+"\n")
}

func instanceBranch(t reconcile.InstanceTree) branch {
	b := branch{label: t.Kind + " " + t.Instance, state: t.State, created: t.Created, why: t.Why}
	for _, n := range t.Nodes {
		b.children = append(b.children, nodeBranch(n, t.Instance))
	}
	return b
}

func nodeBranch(n reconcile.NodeTree, instance string) branch {
	external := when(n.External, "(external)")
	if len(n.Objects) == 1 && !n.Collection {
		b := objectBranch(n.Objects[0], instance)
		b.label, b.why = join(" ", join(": ", n.ID, b.label), external), slices.Concat(n.Why, b.why)
		if n.State != reconcile.StateReady {
			b.state = n.State
		}
		return b
	}
	members := when(len(n.Objects) > 0 || n.Collection && n.State == reconcile.StateReady, "("+count(len(n.Objects), "object")+")")
	b := branch{label: join(" ", join(": ", n.ID, n.Kind), members, external), state: n.State, why: n.Why}
	for _, o := range n.Objects {
		b.children = append(b.children, objectBranch(o, instance))
	}
	return b
}

func objectBranch(o reconcile.ObjectTree, instance string) branch {
	b := branch{label: objectText(o.Object, instance), state: o.State, created: o.Created, why: slices.Clone(o.Why)}
	for _, c := range o.Changes {
		b.why = append(b.why, driftText(c))
	}
	if o.Nested != nil {
		nested := instanceBranch(*o.Nested)
		b.why, b.children = append(b.why, nested.why...), nested.children
	}
	return b
}

// explains reports whether the reason stands under this branch or below it.
func (b branch) explains(reason string) bool {
	return slices.Contains(b.why, reason) || b.explainedBelow(reason)
}

func (b branch) explainedBelow(reason string) bool {
	return slices.ContainsFunc(b.children, func(child branch) bool { return child.explains(reason) })
}

// rows flattens a branch. Guide precedes its own row, and below those under it.
func (b branch) rows(guide, below string) []treeRow {
	rows := []treeRow{{guide: guide, label: b.label, state: b.state, created: b.created}}
	stem := "   "
	if len(b.children) > 0 {
		stem = "│  "
	}
	for i, reason := range b.why {
		if !slices.Contains(b.why[:i], reason) && !b.explainedBelow(reason) {
			rows = append(rows, treeRow{guide: below + stem, label: reason})
		}
	}
	for i, child := range b.children {
		if i < len(b.children)-1 {
			rows = append(rows, child.rows(below+"├─ ", below+"│  ")...)
		} else {
			rows = append(rows, child.rows(below+"└─ ", below+"   ")...)
		}
	}
	return rows
}

func layOutTree(style Style, rows []treeRow, now time.Time) string {
	labelWidth, stateWidth := 0, 0
	for _, r := range rows {
		if width := twwidth.Width(r.guide + Escape(r.label)); r.state != "" && width <= widestLabel {
			labelWidth = max(labelWidth, width)
		}
		stateWidth = max(stateWidth, len(r.state))
	}
	var b strings.Builder
	tone := plain
	for i, r := range rows {
		guide := style.paint(color.Faint, r.guide)
		if r.state == "" {
			b.WriteString(guide + style.paint(tone, r.label) + "\n")
			continue
		}
		tone = toneOfState(r.state)
		label := Escape(r.label)
		if i == 0 {
			label = style.tint(color.Bold, label)
		}
		text := pad(guide+label, labelWidth) + gap + pad(style.paint(tone, string(r.state)), stateWidth)
		if !r.created.IsZero() {
			text += gap + duration.HumanDuration(max(now.Sub(r.created), 0))
		}
		b.WriteString(strings.TrimRight(text, " ") + "\n")
	}
	return b.String()
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-twwidth.Width(text), 0))
}

func toneOfState(state reconcile.State) color.Attribute {
	switch state {
	case reconcile.StateReady:
		return color.FgGreen
	case reconcile.StateFailed, reconcile.StateUnserved:
		return color.FgRed
	case reconcile.StateDrifted:
		return color.FgMagenta
	case reconcile.StateExcluded, reconcile.StateSuspended:
		return color.Faint
	default:
		return color.FgYellow
	}
}

// TreeJSON writes the forest as one document, in which no list is null.
func TreeJSON(w io.Writer, forest *reconcile.Forest) error {
	f := *forest
	f.Graphs, f.Instances = orEmpty(f.Graphs), orEmpty(f.Instances)
	for i := range f.Graphs {
		f.Graphs[i].Nodes = orEmpty(f.Graphs[i].Nodes)
	}
	for i := range f.Instances {
		f.Instances[i].Nodes = orEmpty(f.Instances[i].Nodes)
	}
	return JSON(w, f)
}
