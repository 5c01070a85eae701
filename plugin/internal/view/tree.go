package view

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// maxLabelWidth keeps one long name from pushing every state off the screen.
const maxLabelWidth = 64

// maxWarningLength clips a Warning event that quotes a log. The JSON output has the whole message.
const maxWarningLength = 600

// pathMarker marks the rows on the path to the object given with --for.
const pathMarker = "<--"

// A branch is an instance, a node or an object.
type branch struct {
	label            string
	state            api.State
	created, deleted time.Time
	marked           bool
	why              []string
	warning          *api.Warning
	fields           []api.Field
	children         []branch
}

// A treeRow is the row of a branch or, if branch is nil, a line of text under a branch.
type treeRow struct {
	// guide holds the tree lines drawn before the row, and below holds those drawn before its continuation lines.
	guide, below string
	branch       *branch
	indent       int
	text         []span
}

// TreeText writes each instance with its nodes and objects. Ages are relative to now. Unless expand
// is set, the ready nodes of an unhealthy instance share one line.
func TreeText(w io.Writer, style Style, forest *api.Forest, expand bool, now time.Time) error {
	var b strings.Builder
	for _, g := range forest.Graphs {
		if g.State == api.GraphInactive {
			b.WriteString(style.paragraph(span{"The graph " + g.Name + " is Inactive", color.Bold}))
			for _, why := range g.Why {
				b.WriteString(style.wrap(spaces(2), spaces(4), span{why, color.FgRed}))
			}
			b.WriteString("\n")
		}
	}
	states := map[api.State]int{}
	for _, instance := range forest.Instances {
		root := instanceBranch(instance)
		root.marked = forest.Scope.For != nil
		if !expand {
			root = root.folded()
		}
		b.WriteString(layOutTree(style, root.rows("", "", now), now) + "\n")
		states[instance.State]++
	}
	closing := join(" ", join(": ", scopeText(forest.Scope), stateTally(states))+".", ReachedBy(forest.Scope.For))
	return write(w, b.String()+uncheckedLines(style, forest.Unchecked)+style.paragraph(span{closing, color.Bold}, span{text: assumedVersionText(forest.KroVersions)}))
}

func stateTally(states map[api.State]int) string {
	var amounts []amount
	for _, state := range slices.Sorted(maps.Keys(states)) {
		amounts = append(amounts, amount{states[state], string(state)})
	}
	return tally(amounts...)
}

func instanceBranch(t api.InstanceTree) branch {
	b := branch{label: t.Kind + " " + t.Instance + when(t.Revision > 0, fmt.Sprintf(" (revision %d)", t.Revision)), state: t.State, created: t.Created, deleted: t.Deleted, why: t.Why}
	for _, n := range t.Nodes {
		b.children = append(b.children, nodeBranch(n, t.Instance))
	}
	return b
}

func nodeBranch(n api.NodeTree, instance string) branch {
	external := when(n.External, "(external)")
	if len(n.Objects) == 1 && !n.Collection {
		b := objectBranch(n.Objects[0], instance)
		b.label, b.why = join(" ", join(": ", n.ID, b.label), external), slices.Concat(n.Why, b.why)
		if n.State != api.StateReady {
			b.state = n.State
		}
		return b
	}
	members := when(len(n.Objects) > 0 || n.Collection && n.State == api.StateReady, "("+count(len(n.Objects), "object")+")")
	b := branch{label: join(" ", join(": ", n.ID, n.Kind), members, external), state: n.State, why: n.Why}
	for _, o := range n.Objects {
		b.children, b.marked = append(b.children, objectBranch(o, instance)), b.marked || o.Marked
	}
	return b
}

func objectBranch(o api.ObjectTree, instance string) branch {
	b := branch{
		label: objectText(o.Object, instance) + when(o.Alike > 0, fmt.Sprintf(", and %d more", o.Alike)), state: o.State,
		created: o.Created, deleted: o.Deleted, marked: o.Marked, warning: o.Warning, fields: o.Fields,
		why:      slices.Concat(o.Why, mapped(o.Changes, driftText)),
		children: mapped(o.Owned, func(owned api.ObjectTree) branch { return objectBranch(owned, instance) }),
	}
	if o.Nested != nil {
		nested := instanceBranch(*o.Nested)
		b.why, b.children = append(b.why, nested.why...), nested.children
	}
	return b
}

// folded returns an unhealthy branch with its ready parts merged into one last row, if they would take several rows.
func (b branch) folded() branch {
	if b.state == api.StateReady || b.state == api.StateSuspended {
		return b
	}
	isFoldable := func(child branch) bool { return child.state == api.StateReady && child.isPlain() }
	var names []string
	rows := 0
	b.children = slices.Clone(b.children)
	for i, child := range b.children {
		if b.children[i] = child.folded(); isFoldable(child) {
			name, _, _ := strings.Cut(child.label, ": ")
			names, rows = append(names, name), rows+1+len(child.children)
		}
	}
	if rows > 1 {
		b.children = append(slices.DeleteFunc(b.children, isFoldable), branch{label: abbreviateList(names), state: api.StateReady})
	}
	return b
}

// isPlain reports whether a branch and its descendants show nothing but their states.
func (b branch) isPlain() bool {
	hasText := len(b.why) > 0 && b.state != api.StateExcluded || len(b.fields) > 0
	return !b.marked && !hasText && !slices.ContainsFunc(b.children, func(child branch) bool { return !child.isPlain() })
}

// explainedBelow reports whether a descendant of the branch already shows the reason.
func (b branch) explainedBelow(reason string) bool {
	return slices.ContainsFunc(b.children, func(child branch) bool { return slices.Contains(child.why, reason) || child.explainedBelow(reason) })
}

// rows flattens a branch. Its own row is prefixed with guide, and the rows under it with below.
func (b branch) rows(guide, below string, now time.Time) []treeRow {
	stem := below + "   "
	if len(b.children) > 0 {
		stem = below + "│  "
	}
	rows, textColor := []treeRow{{guide: guide, below: stem, branch: &b}}, stateColor(b.state)
	addText := func(indent int, text ...span) {
		rows = append(rows, treeRow{guide: stem, below: stem, indent: indent, text: text})
	}
	for i, reason := range b.why {
		if !slices.Contains(b.why[:i], reason) && !b.explainedBelow(reason) {
			addText(0, span{reason, textColor})
		}
	}
	if w := b.warning; w != nil {
		seen := join(", ", when(!w.Time.IsZero(), age(w.Time, now)+" ago"), when(w.Count > 1, fmt.Sprintf("%d times", w.Count)))
		addText(0, span{join(": ", join(" ", "Warning", w.Reason, when(seen != "", "("+seen+")")), shorten(w.Message, maxWarningLength)), textColor})
	}
	for _, f := range b.fields {
		addText(0, fieldSpans(f)...)
		if f.Origin != nil && f.Origin.Expression != "" {
			for _, l := range originLines(f.Origin) {
				addText(2, span{l.text, l.color})
			}
		}
	}
	for i, child := range b.children {
		if i < len(b.children)-1 {
			rows = append(rows, child.rows(below+"├─ ", below+"│  ", now)...)
		} else {
			rows = append(rows, child.rows(below+"└─ ", below+"   ", now)...)
		}
	}
	return rows
}

// fieldSpans formats a field as "spec.replicas: 5, want 2   owned by kubectl (scale)".
func fieldSpans(f api.Field) []span {
	live, desired := briefValues(api.Change{Live: f.Live, Desired: f.Desired})
	value := span{text: f.Path + ": " + live}
	if f.Differs {
		value = span{value.text + ", want " + desired, color.FgMagenta}
	}
	return []span{value, {when(len(f.Managers) > 0, gap+"owned by "+strings.Join(f.Managers, ", ")), color.Faint}}
}

// layOutTree aligns the states in a column. In a terminal, a label that leaves no room for its state gets a line of its own.
func layOutTree(style Style, rows []treeRow, now time.Time) string {
	const ageRoom = len(gap + "2d23h" + gap + pathMarker)
	labelWidth, stateWidth, widest := 0, 0, maxLabelWidth
	for _, r := range rows {
		if r.branch != nil {
			stateWidth = max(stateWidth, len(r.branch.state))
		}
	}
	if style.columns() > 0 {
		widest = style.columns() - len(gap) - stateWidth - ageRoom
	}
	for _, r := range rows {
		if r.branch != nil && twwidth.Width(r.guide+Escape(r.branch.label)) <= widest {
			labelWidth = max(labelWidth, twwidth.Width(r.guide+Escape(r.branch.label)))
		}
	}
	var text strings.Builder
	for i, r := range rows {
		guide, below, b := style.paint(color.Faint, r.guide), style.paint(color.Faint, r.below), r.branch
		if b == nil {
			text.WriteString(style.wrap(guide+spaces(r.indent), below+spaces(r.indent+2), r.text...))
			continue
		}
		label := span{text: b.label}
		if i == 0 || b.marked {
			label.color = color.Bold
		}
		lead := guide + style.paint(label.color, label.text)
		if style.columns() > 0 && twwidth.Width(lead) > widest {
			text.WriteString(style.wrap(guide, below, label))
			lead = below
		}
		notes := join(gap, age(b.created, now), when(!b.deleted.IsZero(), "being deleted for "+age(b.deleted, now)), when(b.marked, pathMarker))
		state := span{string(b.state), stateColor(b.state)}
		text.WriteString(style.wrap(pad(lead, labelWidth)+gap, pad(below, labelWidth)+gap, state, span{text: when(notes != "", spaces(stateWidth-len(b.state))+gap+notes)}))
	}
	return text.String()
}

func stateColor(state api.State) color.Attribute {
	switch state {
	case api.StateReady:
		return color.FgGreen
	case api.StateFailed, api.StateDegraded, api.StateUnserved:
		return color.FgRed
	case api.StateDrifted:
		return color.FgMagenta
	case api.StateExcluded, api.StateSuspended:
		return color.Faint
	default:
		return color.FgYellow
	}
}

// TreeJSON writes the forest as one document, in which no list is null.
func TreeJSON(w io.Writer, forest *api.Forest) error {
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
