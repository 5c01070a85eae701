package suggest

// maxCandidates is enough for a hundred mistakes among thousands of names, or thousands among a hundred.
const maxCandidates = 300_000

// An Effort limits the total cost of the suggestions for one input, which can have many typos and many
// candidate names. The zero value is ready to use.
type Effort struct{ spent int }

// Allows reports whether there is budget left for another search, and if so charges it for the number of candidates.
func (e *Effort) Allows(candidates int) bool {
	if e.spent >= maxCandidates {
		return false
	}
	e.spent += candidates
	return true
}
