// Package phrase formats counts and durations for messages.
package phrase

import (
	"fmt"
	"strings"
	"time"
)

// Count returns "1 resource" or "2 resources".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// AndMore returns "first (and 2 more)" for a total of 3, and just first for a total of 1.
func AndMore(first string, total int) string {
	if total <= 1 {
		return first
	}
	return fmt.Sprintf("%s (and %d more)", first, total-1)
}

// Duration formats d, rounded to about two significant digits.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, time.Millisecond).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Some lists up to limit names and counts the rest: "a, b and 3 more".
func Some(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}
