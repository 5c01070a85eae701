package sample

import (
	"regexp/syntax"
	"strings"
	"unicode"
)

// matching returns a string that matches the pattern, or "" if the pattern is invalid. Repeats sets how often a repetition is taken.
// Different values of n usually give different strings.
func matching(pattern string, repeats, n int) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ""
	}
	var b strings.Builder
	steps := maxValues
	var write func(re *syntax.Regexp)
	write = func(re *syntax.Regexp) {
		times, parts := 1, re.Sub
		switch re.Op {
		case syntax.OpLiteral:
			b.WriteString(string(re.Rune))
		case syntax.OpCharClass:
			b.WriteString(memberOf(re.Rune, n))
		case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
			b.WriteString(memberOf([]rune{0, unicode.MaxRune}, n))
		case syntax.OpAlternate:
			parts = parts[n%len(parts):][:1]
		case syntax.OpQuest:
			times = min(repeats-1, 1)
		case syntax.OpStar:
			times = repeats - 1
		case syntax.OpPlus:
			times = repeats
		case syntax.OpRepeat:
			times = max(re.Min, repeats)
			if re.Max >= 0 {
				times = min(times, re.Max)
			}
		}
		for ; times > 0 && steps > 0; times-- {
			steps--
			for _, part := range parts {
				write(part)
			}
		}
	}
	write(parsed)
	return b.String()
}

// memberOf returns a character of a class, preferably a letter or digit. The class lists pairs of lower and upper bounds.
func memberOf(class []rune, n int) string {
	var members []string
	for _, r := range "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ-_./" {
		for i := 0; i < len(class); i += 2 {
			if class[i] <= r && r <= class[i+1] {
				members = append(members, string(r))
			}
		}
	}
	if len(members) == 0 {
		return string(class[:min(len(class), 1)])
	}
	return members[n%len(members)]
}
