// Package suggest finds what a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns the hint that names what was meant. Details follow the name.
func DidYouMean(meant string, details ...string) string {
	return fmt.Sprintf("did you mean %s?", strings.Join(append([]string{strconv.Quote(meant)}, details...), ", "))
}

// Hint names the [Closest] candidate, or is empty.
func Hint(word string, among []string) string {
	if closest, ok := Closest(word, among); ok {
		return DidYouMean(closest)
	}
	return ""
}

// Closest returns the candidate nearest to word, ignoring letter case, if it is
// near enough to be a slip. Of equally near ones it takes the first in sort
// order. It never returns word itself.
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

// tolerance is how many edits still leave a word recognisable. Two swapped
// letters count as two.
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
