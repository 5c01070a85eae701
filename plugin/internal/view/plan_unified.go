package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// An ObjectDiff holds one object as YAML, before and after a plan. A side is empty if the object does not exist there.
type ObjectDiff struct {
	// Name is unique in a plan, and safe as a file name.
	Name          string
	Before, After string
}

// ObjectDiffs returns the objects whose content a plan changes.
func ObjectDiffs(plan *api.Plan) ([]ObjectDiff, error) {
	var diffs []ObjectDiff
	taken := map[string]int{}
	for _, o := range slices.Concat(plan.Entries(), statusesAsObjects(plan)) {
		if o.After == nil && o.Action != api.ActionDelete { // the outcome is not known, and must not look like a deletion
			continue
		}
		r := ObjectDiff{Name: fileName(o.Object)}
		// Some file systems ignore letter case.
		key := strings.ToLower(r.Name)
		if taken[key]++; taken[key] > 1 {
			r.Name += fmt.Sprintf("~%d", taken[key])
		}
		var err error
		if r.Before, err = objectYAML(o.Before); err != nil {
			return nil, err
		}
		if r.After, err = objectYAML(o.After); err != nil {
			return nil, err
		}
		if r.Before != r.After {
			diffs = append(diffs, r)
		}
	}
	return diffs, nil
}

// statusesAsObjects turns each changed status into an object whose Before and After hold only the fields that change.
func statusesAsObjects(plan *api.Plan) (objects []api.ObjectPlan) {
	for _, p := range plan.Instances {
		if p.Status == nil {
			continue
		}
		before, after := map[string]any{}, map[string]any{}
		if p.Status.HasNewVerdict() {
			before["verdict"], after["verdict"] = p.Status.From, p.Status.To
		}
		for _, c := range p.Status.Changes {
			before[c.Path], after[c.Path] = c.Live, c.Desired
		}
		namespace, name := splitInstance(p.Instance)
		objects = append(objects, api.ObjectPlan{Object: api.ObjectRef{Kind: p.Kind, Namespace: namespace, Name: name + ".status"}, Before: before, After: after})
	}
	return objects
}

func objectYAML(object map[string]any) (string, error) {
	if object == nil {
		return "", nil
	}
	return encodeYAML(object)
}

// fileName follows kubectl diff: group.version.Kind.namespace.name.
func fileName(o api.ObjectRef) string {
	const longest = 200
	name := strings.Map(func(r rune) rune {
		if r < 0x80 && isWordPart(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, join(".", strings.ReplaceAll(o.APIVersion, "/", "."), o.Kind, o.Namespace, o.Name))
	return name[:min(len(name), longest)]
}

// Unified writes the objects' changes as diff -u -N would.
func Unified(w io.Writer, style Style, diffs []ObjectDiff) error {
	var b strings.Builder
	for _, r := range diffs {
		for text := range strings.Lines(udiff.Unified("live/"+r.Name, "planned/"+r.Name, r.Before, r.After)) {
			b.WriteString(style.colorize(diffLineColor(text), strings.TrimSuffix(text, "\n")) + "\n")
		}
	}
	return write(w, b.String())
}

func diffLineColor(line string) color.Attribute {
	return map[byte]color.Attribute{'+': color.FgGreen, '-': color.FgRed, '@': color.FgCyan}[line[0]]
}

// PlanRemarks writes what a unified diff cannot show: failures, what is unknown or held
// back, what kro would do, new verdicts, instances that a CRD invalidates, what others added, and the totals.
func PlanRemarks(w io.Writer, style Style, plan *api.Plan) error {
	var remarks []line
	for _, o := range plan.Entries() {
		o.Changes = nil
		if lines := objectLines(o, "", false); lines[0].fullNote() != "" || len(lines) > 1 {
			remarks = append(remarks, lines...)
		}
	}
	for _, p := range plan.Instances {
		if lines := statusLines(p.Status); len(lines) > 0 && lines[0].fullNote() != "" {
			lines[0].text = p.Kind + " " + p.Instance
			remarks = append(remarks, lines[0])
		}
	}
	var b strings.Builder
	for _, l := range withSuffixes(remarks, false) {
		b.WriteString(spaces(l.indent-objectIndent) + style.paint(l.color, join(gap, join(" ", l.marker, l.text), l.note)) + "\n")
	}
	return write(w, b.String()+totalsLines(style, plan))
}
