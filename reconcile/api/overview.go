package api

import (
	"strings"
	"time"
)

// An Overview is the result of Status.
type Overview struct {
	Scope Scope `json:"scope"`
	// KroVersions is as in [Summary].
	KroVersions []string      `json:"kroVersions,omitempty"`
	Graphs      []GraphHealth `json:"graphs"`
	// Instances holds those that are neither ready nor suspended, the gravest first.
	Instances []Unhealthy        `json:"instances"`
	Kro       KroHealth          `json:"kro"`
	Borrowed  []BorrowedInstance `json:"borrowed,omitempty"`
	// Stale counts the instances whose stored status is out of date, and StaleInstances names each after its graph.
	Stale          int      `json:"stale"`
	StaleInstances []string `json:"staleInstances,omitempty"`
	// Unchecked is as in [Forest].
	Unchecked []string `json:"unchecked,omitempty"`
}

// IsHealthy reports whether every graph is known to run, and every instance to be ready or suspended.
func (o *Overview) IsHealthy() bool {
	for _, g := range o.Graphs {
		if g.State != GraphAbsent && (g.State != GraphActive || g.Counts == nil) {
			return false
		}
	}
	return len(o.Instances) == 0
}

// GraphHealth is how one graph stands.
type GraphHealth struct {
	Name  string     `json:"name"`
	Kind  string     `json:"kind"`
	State GraphState `json:"state"`
	// Revision is the one in force, or 0 if there is none, or a file stands in for it.
	Revision int64 `json:"revision,omitempty"`
	// Counts holds the instances in scope by state. It always has ready, waiting, failed
	// and drifted, and is nil if there is no CRD or the instances cannot be listed.
	Counts map[State]int `json:"counts"`
	Why    []string      `json:"why,omitempty"`
}

// Unhealthy is an instance that needs a look.
type Unhealthy struct {
	Graph    string `json:"graph"`
	Instance string `json:"instance"`
	State    State  `json:"state"`
	// Why is the gravest of its root causes. Instances with the same one share a Group.
	Why   string `json:"why"`
	Group int    `json:"group"`
	// Since is when it stopped being well, if the cluster tells.
	Since time.Time `json:"since,omitzero"`
}

// A BorrowedInstance counts as suspended.
type BorrowedInstance struct {
	Graph    string `json:"graph"`
	Instance string `json:"instance"`
	Loan
}

// Liveness is what a controller's Lease tells.
type Liveness string

// The kinds of liveness.
const (
	LivenessAlive   Liveness = "alive"
	LivenessDead    Liveness = "dead"
	LivenessUnknown Liveness = "unknown"
)

// KroHealth says whether a kro controller runs.
type KroHealth struct {
	State Liveness `json:"state"`
	// Version is the release of a live one, if the instances in scope agree on it.
	Version string `json:"version,omitempty"`
	// Message is the evidence, such as "Lease renewed 2s ago".
	Message string    `json:"message"`
	Renewed time.Time `json:"renewed,omitzero"`
}

// Describe reads like "kro is running (Lease renewed 2s ago)".
func (k KroHealth) Describe() string {
	switch k.State {
	case LivenessAlive:
		return strings.TrimSuffix("kro v"+k.Version, " v") + " is running (" + k.Message + ")"
	case LivenessDead:
		return "kro is not running (" + k.Message + ")"
	}
	return "kro's state is unknown (" + k.Message + ")"
}
