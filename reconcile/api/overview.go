package api

import (
	"strings"
	"time"
)

// An Overview is the result of Status.
type Overview struct {
	Scope Scope `json:"scope"`
	// KroVersions lists the versions of kro that were assumed for the instances, oldest first.
	KroVersions []string      `json:"kroVersions,omitempty"`
	Graphs      []GraphHealth `json:"graphs"`
	// Instances holds the instances that are neither ready nor suspended, most severe first.
	Instances []Unhealthy        `json:"instances"`
	Kro       KroHealth          `json:"kro"`
	Borrowed  []BorrowedInstance `json:"borrowed,omitempty"`
	// Stale counts the instances whose stored status is out of date. StaleInstances names them, each prefixed with its graph.
	Stale          int      `json:"stale"`
	StaleInstances []string `json:"staleInstances,omitempty"`
	// Unchecked lists what could not be read or understood.
	Unchecked []string `json:"unchecked,omitempty"`
}

// IsHealthy reports whether every graph with an RGD is known to be active and attended, and every instance to be ready or suspended.
func (o *Overview) IsHealthy() bool {
	for _, g := range o.Graphs {
		if g.State != GraphAbsent && (g.State != GraphActive || g.Counts == nil || g.Unattended) {
			return false
		}
	}
	return len(o.Instances) == 0
}

// GraphHealth is the state of one graph and the number of its instances in each state.
type GraphHealth struct {
	Name  string     `json:"name"`
	Kind  string     `json:"kind"`
	State GraphState `json:"state"`
	// Revision is the newest revision that kro runs. It is 0 if there is none, or if the RGD comes from a file.
	Revision int64 `json:"revision,omitempty"`
	// Revisions says how many of the selected instances run each revision, newest first. It is empty unless kro pins revisions.
	Revisions []RevisionCount `json:"revisions,omitempty"`
	// Counts holds the number of selected instances in each state, and always has ready, degraded, waiting,
	// failed and drifted. It is nil if there is no CRD or the instances cannot be listed.
	Counts map[State]int `json:"counts"`
	// Unattended is set if the cluster stores the RGD, kro is not running, and no replica of this plugin takes its place.
	Unattended bool `json:"unattended,omitempty"`
	// Replicas names the replicas of this plugin that hold a Lease for the graph. It is set only if kro is not running.
	Replicas []string `json:"replicas,omitempty"`
	Why      []string `json:"why,omitempty"`
}

// A RevisionCount is the number of instances whose last pass ran a revision.
type RevisionCount struct {
	Revision  int64 `json:"revision"`
	Instances int   `json:"instances"`
}

// Unhealthy is an instance that is neither ready nor suspended.
type Unhealthy struct {
	Graph    string `json:"graph"`
	Instance string `json:"instance"`
	State    State  `json:"state"`
	// Why is the most severe root cause. Instances with the same cause have the same Group.
	Why   string `json:"why"`
	Group int    `json:"group"`
	// Since is when the instance became unhealthy, if the cluster records that.
	Since time.Time `json:"since,omitzero"`
	// Causes holds every root cause, beginning with Why.
	Causes []RootCause `json:"causes"`
}

// A RootCause is one reason why an instance is unhealthy.
type RootCause struct {
	// State is the state that this cause alone would put the instance in.
	State State  `json:"state"`
	Why   string `json:"why"`
	// Group is equal for the instances that share the cause. Groups are numbered from the most severe.
	Group int `json:"group"`
}

// A BorrowedInstance is an instance that a user has borrowed from kro. It counts as suspended, unless it is degraded.
type BorrowedInstance struct {
	Graph    string `json:"graph"`
	Instance string `json:"instance"`
	Loan
}

// Liveness says whether a controller is running, judging by its Lease.
type Liveness string

// The values of Liveness.
const (
	LivenessAlive   Liveness = "alive"
	LivenessDead    Liveness = "dead"
	LivenessUnknown Liveness = "unknown"
)

// KroHealth says whether a kro controller runs.
type KroHealth struct {
	State Liveness `json:"state"`
	// Version is the version of the running controller, if the selected instances agree on it.
	Version string `json:"version,omitempty"`
	// Message is the evidence, such as "Lease renewed 2s ago".
	Message string    `json:"message"`
	Renewed time.Time `json:"renewed,omitzero"`
}

// Describe returns a sentence such as "kro is running (Lease renewed 2s ago)".
func (k KroHealth) Describe() string {
	switch k.State {
	case LivenessAlive:
		return strings.TrimSuffix("kro v"+k.Version, " v") + " is running (" + k.Message + ")"
	case LivenessDead:
		return "kro is not running (" + k.Message + ")"
	}
	return "kro's state is unknown (" + k.Message + ")"
}
