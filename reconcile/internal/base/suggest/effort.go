package suggest

// maxCandidates is enough for a hundred mistakes among thousands of names, or thousands among a hundred.
const maxCandidates = 300_000

// An Effort bounds the searches for one input, where both the mistakes and the names can be many. Its zero value is unspent.
type Effort struct{ spent int }

// Allows reports whether a search among so many candidates is still to be made, and counts it.
func (e *Effort) Allows(candidates int) bool {
	if e.spent >= maxCandidates {
		return false
	}
	e.spent += candidates
	return true
}
