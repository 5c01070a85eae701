package expr

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// A scanResult is a value split into text and expressions, as some versions of kro split it.
type scanResult struct {
	kroVersions []*dialect.Dialect
	segments    []segment
	// issue is why it could not be scanned.
	issue *Issue
}

func (r scanResult) hasText() bool {
	return r.issue == nil && (len(r.segments) != 1 || !r.segments[0].code)
}

func (r scanResult) equal(other scanResult) bool {
	return (r.issue == nil) == (other.issue == nil) && slices.Equal(r.segments, other.segments)
}

// scanPerVersion returns each distinct way in which the kro versions split a value.
func (e *Env) scanPerVersion(value string) (scans []scanResult) {
	for _, kro := range e.kroVersions {
		var r scanResult
		r.segments, r.issue = scan(value, kro)
		i := slices.IndexFunc(scans, r.equal)
		if i < 0 {
			i, scans = len(scans), append(scans, r)
		}
		scans[i].kroVersions = append(scans[i].kroVersions, kro)
	}
	return scans
}

// HasText reports whether every kro version reads the value as something other than exactly one ${...}. It returns false for a value
// that cannot be scanned, so that compiling it reports the error.
func (e *Env) HasText(value string) bool {
	return !slices.ContainsFunc(e.scanPerVersion(value), func(r scanResult) bool { return !r.hasText() })
}

// compilePerVersion compiles a value for each kro version. It returns the first valid result, and warns about versions that differ.
func (e *Env) compilePerVersion(s cacheKey) compiled {
	scans := e.scanPerVersion(s.value)
	results := make([]compiled, len(scans))
	for i, r := range scans {
		if s.standalone && r.hasText() {
			results[i] = compiled{&Expression{Text: s.value}, []Issue{{Message: "it must be one ${...} expression with nothing around it"}}}
		} else {
			results[i].expression, results[i].issues = e.compileValue(s.value, r)
		}
	}
	chosen := slices.IndexFunc(results, func(c compiled) bool { return !slices.ContainsFunc(c.issues, isMistake) })
	if chosen < 0 {
		return results[max(slices.IndexFunc(scans, func(r scanResult) bool { return !s.standalone || !r.hasText() }), 0)]
	}
	result := results[chosen]
	for i, r := range scans {
		if i == chosen {
			continue
		}
		warning := Issue{Warning: true, KroVersions: r.kroVersions, Hint: "releases of kro differ in how they read quotes and an unclosed ${"}
		if j := slices.IndexFunc(results[i].issues, isMistake); j >= 0 {
			refuses, reason := dialect.Describe(r.kroVersions)+" refuses this value: ", results[i].issues[j]
			warning.Offset, warning.Message, warning.redacted.message = reason.Offset, refuses+reason.Message, refuses+reason.Redacted().Message
		} else {
			warning.Ambiguous, warning.Message = true, dialect.Describe(r.kroVersions)+" finds other expressions in this value than "+dialect.Describe(scans[chosen].kroVersions)
		}
		result.issues = append(slices.Clip(result.issues), warning)
	}
	return result
}
