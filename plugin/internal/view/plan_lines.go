package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	objectIndent = 2
	fieldIndent  = 6
	valueIndent  = 8
	// contextLines surround each change in a multi-line value.
	contextLines = 2
	// inlineLength is the longest map or list that stays on its field's line.
	inlineLength = 80
)

func objectLines(o api.ObjectPlan, instance string, expand bool) []line {
	marker, textColor := markerOf(o.Action)
	name := objectText(o.Object, instance)
	if o.Object.Name == "" {
		name = join(" ", name, when(o.Node != "", "("+o.Node+")"))
	}
	lines := []line{{indent: objectIndent, marker: marker, text: name, note: objectNote(o), color: textColor, suffixes: suffixesOf(o)}}
	if expand || o.Action != api.ActionCreate && o.Action != api.ActionDelete {
		for _, c := range o.Changes {
			lines = append(lines, changeLines(c)...)
			lines = append(lines, originLines(c.Origin)...)
		}
	}
	lines = append(lines, invalidationLines(o.Invalidates, expand)...)
	for _, c := range o.Foreign {
		lines = append(lines, line{
			indent: fieldIndent, text: c.Path + ": " + valueText(c.Live), color: color.Faint,
			note: join(", ", "kept", when(c.Manager != "", "added by "+managerText(c))),
		})
	}
	return lines
}

// invalidationLines lists the instances that a CRD change invalidates. Unless expand is set, those with one reason share a line.
func invalidationLines(invalidated []string, expand bool) (lines []line) {
	var reasons []string
	instances := map[string][]string{}
	for _, text := range invalidated {
		instance, reason, _ := strings.Cut(text, ": ")
		if instances[reason] == nil {
			reasons = append(reasons, reason)
		}
		instances[reason] = append(instances[reason], instance)
	}
	for _, reason := range reasons {
		names := instances[reason]
		if !expand {
			names = []string{abbreviateList(names)}
		}
		for _, name := range names {
			lines = append(lines, line{indent: fieldIndent, marker: "!", text: join(": ", "invalidates "+name, reason), color: color.FgRed})
		}
	}
	return lines
}

func statusLines(s *api.StatusPlan) []line {
	if s == nil {
		return nil
	}
	head := line{indent: objectIndent, text: "status"}
	action, to := api.ActionUpdate, string(s.To)
	if s.TurnsUnready() {
		action = api.ActionFail
	} else if s.HasNewVerdict() && s.To == api.StateUnknown {
		action, to = api.ActionUnknown, api.KnownAfterApply
	}
	head.marker, head.color = markerOf(action)
	head.note = when(s.HasNewVerdict(), join(": ", string(s.From)+" -> "+to, s.Message))
	head.note = join(" ", allowedMark(s.Allowed), head.note)
	if s.HeldUntil != "" {
		head.suffixes = []suffix{holdSuffix("until " + s.HeldUntil)}
	}
	lines := []line{head}
	for _, c := range s.Changes {
		lines = append(lines, changeLines(c)...)
	}
	return lines
}

// actionStyles says how each action is marked in a plan and worded in its totals, in the order of the totals.
var actionStyles = []struct {
	action  api.Action
	marker  string
	color   color.Attribute
	counted string
}{
	{api.ActionCreate, "+", color.FgGreen, "to create"},
	{api.ActionUpdate, "~", color.FgYellow, "to update"},
	{api.ActionDelete, "-", color.FgRed, "to delete"},
	{api.ActionRelease, "<", color.FgCyan, "to release"},
	{api.ActionAdopt, ">", color.FgCyan, "to adopt"},
	{api.ActionFail, "!", color.FgHiRed, "will fail"},
	{api.ActionUnknown, "?", color.FgMagenta, "not known yet"},
}

func markerOf(action api.Action) (string, color.Attribute) {
	for _, s := range actionStyles {
		if s.action == action {
			return s.marker, s.color
		}
	}
	return "=", plain
}

func objectNote(o api.ObjectPlan) string {
	note := o.Message
	switch {
	case o.Action == api.ActionFail:
		note = join(": ", "will fail", note)
	case o.Action == api.ActionAdopt:
		note = join(": ", "will be adopted", note)
	case o.Action == api.ActionRelease:
		note = join(": ", "will be released", note)
	case o.Unreadable:
		note = join(": ", "cannot be checked", note)
	case o.Action == api.ActionUnknown && losesData(o):
		note = join(": ", "possible DATA LOSS", note)
	case o.Action == api.ActionUnknown:
		note = cmp.Or(note, api.KnownAfterApply)
	case losesData(o):
		note = join(": ", "DATA LOSS", note)
	}
	return join(" ", allowedMark(o.Allowed), join("; ", note, when(o.Risk == api.RiskRestart, "restarts its Pods")))
}

func allowedMark(allowed bool) string {
	return when(allowed, "(allowed)")
}

func changeLines(c api.Change) []line {
	head := line{indent: fieldIndent, text: c.Path + ":", note: changeNote(c)}
	aspect := when(c.Aspect != "", " ("+c.Aspect+")")
	if needsLines(c.Live) || needsLines(c.Desired) {
		// A line diff ignores the type of a value, so it can be empty although the values differ.
		if body := lineDiff(blockText(c.Live), blockText(c.Desired)); len(body) > 0 {
			head.text += aspect
			return append([]line{head}, body...)
		}
	}
	head.text += " " + valueText(c.Live) + " -> " + valueText(c.Desired) + aspect
	return []line{head}
}

func changeNote(c api.Change) string {
	cause := when(c.Cause != api.CauseUnknown, string(c.Cause))
	return join(", ", when(c.Breaking, "breaking"), cause, when(c.Manager != "", "by "+managerText(c)), when(c.Unverified, "unverified"))
}

func managerText(c api.Change) string {
	return c.Manager + when(c.Subresource != "", " ("+c.Subresource+")")
}

func needsLines(value any) bool {
	if s, ok := value.(string); ok {
		return strings.Contains(strings.TrimSuffix(s, "\n"), "\n")
	}
	return len(valueText(value)) > inlineLength
}

func blockText(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	return valueYAML(value)
}

func lineDiff(before, after string) []line {
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), contextLines)
	if err != nil {
		return nil
	}
	// A missing final newline is mentioned only if it is part of the change.
	endChanges := before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n")
	var lines []line
	for i, hunk := range diff.Hunks {
		if i > 0 || hunk.FromLine > 1 {
			lines = append(lines, line{indent: valueIndent, marker: " ", text: fmt.Sprintf("@@ line %d", hunk.FromLine), color: color.Faint})
		}
		for _, l := range hunk.Lines {
			text, terminated := strings.CutSuffix(l.Content, "\n")
			next := line{indent: valueIndent, marker: " ", text: text, note: when(endChanges && !terminated, "no final newline")}
			switch l.Kind {
			case udiff.Delete:
				next.marker, next.color = "-", color.FgRed
			case udiff.Insert:
				next.marker, next.color = "+", color.FgGreen
			case udiff.Equal:
			}
			lines = append(lines, next)
		}
	}
	return lines
}

func originLines(o *api.Origin) []line {
	if o == nil {
		return nil
	}
	expression := strings.Join(strings.Fields(o.Expression), " ")
	lines := []line{{indent: valueIndent, text: join(" at ", "from "+cmp.Or(expression, "a literal"), o.String()), color: color.Faint}}
	for _, input := range o.Inputs {
		lines = append(lines, line{indent: valueIndent, text: "  " + input.Name + " = " + input.Value, color: color.Faint})
	}
	return lines
}
