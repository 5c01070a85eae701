package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A line is one line of a plan, before escaping. The marker is a symbol such as +, - or ~, and the note is printed after the text.
type line struct {
	indent     int
	marker     string
	text, note string
	color      color.Attribute
	// suffixes are appended to the note by withSuffixes.
	suffixes []suffix
}

// A section is the plan of one instance, or of the CRDs.
type section struct {
	title string
	lines []line
	// instance is nil for the definitions and CRDs. others names the instances that were grouped with it.
	instance  *api.InstancePlan
	others    []string
	losesData bool
}

func (s section) heading() string {
	return s.title + when(len(s.others) > 0, fmt.Sprintf(", and %d more", len(s.others))+when(len(s.lines) > 0, " with the same change"))
}

// body returns the lines as they are printed.
func (s section) body(expand bool) []line {
	lines := withSuffixes(s.lines, expand)
	if len(s.others) == 0 {
		return lines
	}
	return slices.Insert(lines, 0, line{indent: objectIndent, text: "also " + abbreviateList(s.others), color: color.Faint})
}

// sections divides a plan into sections. Those that lose data come first. Unless expand is set, instances with the same change share a section.
func sections(plan *api.Plan, expand bool) []section {
	var all []section
	for i := range plan.Instances {
		all = append(all, instanceSection(&plan.Instances[i], expand))
	}
	if !expand {
		all = group(all)
	}
	all = slices.Concat(
		plainSection(plan.Others, "Other file", expand),
		plainSection(plan.Definitions, "RGD", expand),
		plainSection(plan.CRDs, "Generated CRD", expand),
		all,
	)
	return withFirst(all, func(s section) bool { return s.losesData })
}

// withFirst returns the items that pass a test, and then the others, each in their order.
func withFirst[T any](items []T, isFirst func(T) bool) []T {
	return slices.Concat(slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !isFirst(item) }), slices.DeleteFunc(slices.Clone(items), isFirst))
}

func losesData(o api.ObjectPlan) bool { return o.Risk == api.RiskDataLoss }

// add appends the lines of some entries, with those that lose data first.
func (s *section) add(entries []api.ObjectPlan, instance string, expand bool) {
	s.losesData = slices.ContainsFunc(entries, losesData)
	for _, o := range withFirst(entries, losesData) {
		s.lines = append(s.lines, objectLines(o, instance, expand)...)
	}
}

// plainSection returns the section for definitions or CRDs, or nil if there are no entries.
func plainSection(entries []api.ObjectPlan, noun string, expand bool) []section {
	if len(entries) == 0 {
		return nil
	}
	s := section{title: plural(len(entries), noun, noun+"s")}
	s.add(entries, "", expand)
	return []section{s}
}

func instanceSection(p *api.InstancePlan, expand bool) section {
	s := section{instance: p, title: p.Kind + " " + p.Instance}
	if state := join("; ", when(p.Parent != "", "child of "+p.Parent), p.Message, when(p.OnPromotion, promotionText(p))); state != "" {
		s.title += " (" + state + ")"
	}
	s.add(p.Entries(), p.Instance, expand)
	s.lines = append(s.lines, statusLines(p.Status)...)
	return s
}

func promotionText(p *api.InstancePlan) string {
	if p.Parent != "" {
		return "once its parent is promoted"
	}
	return "once promoted" + when(p.Revision > 0, fmt.Sprintf(" from revision %d", p.Revision))
}

// PlanText writes a plan for a terminal.
func PlanText(w io.Writer, style Style, plan *api.Plan, expand bool) error {
	return write(w, sectionLines(style, plan, expand)+totalsLines(style, plan))
}

func sectionLines(style Style, plan *api.Plan, expand bool) string {
	var b strings.Builder
	for _, s := range sections(plan, expand) {
		b.WriteString(style.paragraph(span{s.heading(), color.Bold}))
		lines := s.body(expand)
		for i, note := range notes(lines) {
			l := lines[i]
			b.WriteString(style.wrap(spaces(l.indent), spaces(max(l.indent, fieldIndent)+4), span{join(" ", l.marker, l.text), l.color}, note))
		}
		b.WriteString("\n")
	}
	return b.String()
}

// notes returns the note of each line, with its leading padding. The notes of objects are aligned, except after very long names.
func notes(lines []line) []span {
	const widest = 48
	column := 0
	for _, l := range lines {
		if l.indent == objectIndent && l.note != "" && len(l.text) <= widest {
			column = max(column, len(l.text))
		}
	}
	padded := make([]span, len(lines))
	for i, l := range lines {
		switch {
		case l.note == "":
		case l.indent == objectIndent:
			padded[i] = span{spaces(column-len(l.text)) + gap + l.note, l.color}
		default:
			padded[i] = span{gap + l.note, color.FgMagenta}
		}
	}
	return padded
}

// PlanJSON writes a plan as one document, in which no list is null.
func PlanJSON(w io.Writer, plan *api.Plan) error {
	p := *plan
	p.Instances = orEmpty(p.Instances)
	for i := range p.Instances {
		p.Instances[i].Objects = orEmpty(p.Instances[i].Objects)
	}
	return JSON(w, p)
}
