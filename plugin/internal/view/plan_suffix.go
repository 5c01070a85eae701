package view

import (
	"slices"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// minSharedLines is how many lines of a section must share a suffix before its reason is printed only once.
const minSharedLines = 3

// A suffix ends a line's note, normally in its full form. If many lines share it, each shows the brief form instead, and the reason
// is printed once on a line of its own.
type suffix struct {
	full, brief, reason string
}

func holdSuffix(why string) suffix {
	return suffix{full: "held back " + why, brief: "held back", reason: "held back " + why}
}

func suffixesOf(o api.ObjectPlan) (suffixes []suffix) {
	if o.HeldUntil != "" {
		suffixes = append(suffixes, holdSuffix("until "+o.HeldUntil))
	} else if o.HeldBy != "" {
		suffixes = append(suffixes, holdSuffix("by "+o.HeldBy))
	}
	if o.Kro != nil && o.Kro.Message != o.Message {
		suffixes = append(suffixes, suffix{full: o.Kro.Message, reason: o.Kro.Message})
	}
	return suffixes
}

func (l line) fullNote() string {
	note := l.note
	for _, s := range l.suffixes {
		note = join("; ", note, s.full)
	}
	return note
}

// withSuffixes returns a copy of lines with the suffixes appended to the notes. Unless expand is set, shared reasons come last.
func withSuffixes(lines []line, expand bool) []line {
	var reasons []string
	sharing := map[string][]string{}
	for _, l := range lines {
		for _, s := range l.suffixes {
			sharing[s.reason] = append(sharing[s.reason], l.text)
			if len(sharing[s.reason]) == minSharedLines && !expand {
				reasons = append(reasons, s.reason)
			}
		}
	}
	lines = slices.Clone(lines)
	for i, l := range lines {
		for _, s := range l.suffixes {
			if len(sharing[s.reason]) >= minSharedLines && !expand {
				s.full = s.brief
			}
			lines[i].note = join("; ", lines[i].note, s.full)
		}
		lines[i].suffixes = nil
	}
	for _, reason := range reasons {
		lines = append(lines, line{indent: objectIndent, text: reason + ": " + abbreviateList(sharing[reason]), color: color.Bold})
	}
	return lines
}
