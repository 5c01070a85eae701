// Package suggest finds the name that a mistyped word was probably meant to be.
package suggest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean formats a hint such as `did you mean "Pod", with apiVersion: v1?`. The details follow the name.
func DidYouMean(meant string, details ...string) string {
	return fmt.Sprintf("did you mean %s?", strings.Join(append([]string{strconv.Quote(meant)}, details...), ", "))
}

// Hint returns a [DidYouMean] hint for the [Closest] candidate, or "" if none is close.
func Hint(word string, among []string) string {
	if closest, ok := Closest(word, among); ok {
		return DidYouMean(closest)
	}
	return ""
}

// Closest returns the candidate with the smallest edit distance to word, ignoring case, if it is close enough for word to be a
// typo. Ties go to the first in sort order. It never returns word itself.
func Closest(word string, among []string) (string, bool) {
	lower := strings.ToLower(word)
	best, bestDistance := "", tolerance(word)+1
	for _, candidate := range among {
		if candidate == word || max(len(candidate)-len(word), len(word)-len(candidate)) > bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(lower, strings.ToLower(candidate))
		if distance < bestDistance || distance == bestDistance && best != "" && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// tolerance returns the largest edit distance that counts as a typo of word. Two swapped letters count as two edits.
func tolerance(word string) int {
	switch n := len(word); {
	case n < 2:
		return 0
	case n < 4:
		return 1
	case n < 12:
		return 2
	default:
		return 3
	}
}
