package expr

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// A reading is a value as one release finds its expressions.
type reading struct {
	release  *dialect.Dialect
	segments []segment
	// issue is why it could not be scanned.
	issue *Issue
}

func (r reading) hasText() bool {
	return r.issue == nil && (len(r.segments) != 1 || !r.segments[0].code)
}

func (r reading) equal(other reading) bool {
	return (r.issue == nil) == (other.issue == nil) && slices.Equal(r.segments, other.segments)
}

func (e *Env) readings(value string) []reading {
	readings := make([]reading, len(e.releases))
	for i, kro := range e.releases {
		readings[i].release = kro
		readings[i].segments, readings[i].issue = scan(value, kro)
	}
	return readings
}

// HasText reports whether a value is, to every release, anything but one ${...} from its
// first byte to its last. A value that cannot be scanned is left for compiling to explain.
func (e *Env) HasText(value string) bool {
	return !slices.ContainsFunc(e.readings(value), func(r reading) bool { return !r.hasText() })
}

// compileReadings takes the first that is valid, and warns of the releases that differ from it.
func (e *Env) compileReadings(s spelling) compiled {
	readings := e.readings(s.value)
	results := make([]compiled, len(readings))
	for i, r := range readings {
		switch same := slices.IndexFunc(readings[:i], r.equal); {
		case same >= 0:
			results[i] = results[same]
		case s.standalone && r.hasText():
			results[i] = compiled{&Expression{Text: s.value}, []Issue{{Message: "it must be one ${...} expression with nothing around it"}}}
		default:
			results[i].expression, results[i].issues = e.compileValue(s.value, r)
		}
	}
	chosen := slices.IndexFunc(results, func(c compiled) bool { return !slices.ContainsFunc(c.issues, isMistake) })
	if chosen < 0 {
		return results[max(slices.IndexFunc(readings, func(r reading) bool { return !s.standalone || !r.hasText() }), 0)]
	}
	result := results[chosen]
	for i, r := range readings {
		if r.equal(readings[chosen]) {
			continue
		}
		warning := Issue{Warning: true, Release: r.release, Hint: "releases differ on quotes and on a ${ that is never closed"}
		if j := slices.IndexFunc(results[i].issues, isMistake); j >= 0 {
			refuses, reason := r.release.String()+" refuses this value: ", results[i].issues[j]
			warning.Offset, warning.Message, warning.discreet.message = reason.Offset, refuses+reason.Message, refuses+reason.Redacted().Message
		} else {
			warning.Ambiguous, warning.Message = true, r.release.String()+" finds other expressions in this value than "+readings[chosen].release.String()
		}
		result.issues = append(slices.Clip(result.issues), warning)
	}
	return result
}
