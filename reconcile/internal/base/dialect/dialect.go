// Package dialect is the table of what differs between kro's releases. Nothing
// else spells a release: the rest of the engine asks for a fact.
package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// A Dialect is the facts of one release. It is read-only.
type Dialect struct {
	// Name is how a user asks for it, and Version what it labels objects with.
	Name, Version string
	// NewKind is a kind in kro.run/v1alpha1 that no earlier release installs.
	NewKind string

	// lacks holds what only a later release has, refuses what only an earlier one
	// takes, and failsOn what it accepts and then cannot do.
	lacks, refuses, failsOn []Feature
	// SingleQuotes says that a brace between those does not end an expression, and
	// RefusesUnclosed that a "${" which never ends is not taken for text.
	SingleQuotes, RefusesUnclosed bool
	// FirstEnumBreaks says that a CRD does not get one without leave for a breaking change.
	FirstEnumBreaks bool

	// HashesInventory gives an instance an inventory from its first write, with a
	// hash that a teardown checks.
	HashesInventory bool
	// StampsChildren annotates each child with its node and its apply order, and
	// has pruning and teardown go by that order.
	StampsChildren bool
	// ShortensLabels replaces a value that is too long for a label by its hash.
	ShortensLabels bool

	// GoesOnAfterFailure applies the nodes that do not need one whose expression
	// fails, and writes a status whatever has failed.
	GoesOnAfterFailure bool
	// InclusionWaits asks includeWhen only once all dependencies are ready, and
	// waits for a field of the instance that it misses.
	InclusionWaits bool
	// PrunesWhileWaiting prunes the leftovers of the nodes that are done while others wait.
	PrunesWhileWaiting bool
	// ExactInventory lists the kinds of the nodes that were not reached, and after
	// a complete pass only what was applied.
	ExactInventory bool
	// AbsentIsEmpty shows the status a single node that is excluded, or waits, as {}.
	AbsentIsEmpty bool
	// MayOmitEmpty leaves an empty optional out of a child, if a feature gate is on.
	MayOmitEmpty bool

	// The rest is what the release does and we do not, so that a plan can warn of it.

	// RendersFromLive renders all that it can from the live objects, and only then applies and prunes.
	RendersFromLive bool
	// SharesExpressions evaluates equal texts once, so an includeWhen that repeats a readyWhen does not wait for it.
	SharesExpressions bool
	// TakesMembers applies a collection's member that another instance owns.
	TakesMembers bool
	// PrunesOnlyServed fails every prune while a kind in the inventory is not served.
	PrunesOnlyServed bool
	// AwaitsPruned is not ready for as long as a finalizer holds a pruned child.
	AwaitsPruned bool
	// AcknowledgesAtOnce writes a status when an instance is suspended. Otherwise that takes an event on a child.
	AcknowledgesAtOnce bool
	// TearsDownByName deletes the names that the spec renders, whoever owns them, and no others.
	TearsDownByName bool
	// DeletesByLabel deletes every object with the instance's labels, even one that another controller has copied them to.
	DeletesByLabel bool
	// DeletesReferenced deletes a former child that the graph now only refers to.
	DeletesReferenced bool
	// DeletesContainersInUse deletes a Namespace or a CRD although objects in it are still wanted.
	DeletesContainersInUse bool
	// LeavesJobPods deletes a Job without its Pods.
	LeavesJobPods bool
	// AppliesAggregatedRules overwrites the rules that the control plane has aggregated into a ClusterRole.
	AppliesAggregatedRules bool
	// ReappliesEmptyParameters sends a StorageClass's empty parameters in each pass, which the server refuses.
	ReappliesEmptyParameters bool
	// MissesCRDChanges leaves the CRD as it is after some kinds of change to the schema.
	MissesCRDChanges bool
	// RunsOnRefusedCRD runs the new templates on the old CRD if it refuses the change to that CRD.
	RunsOnRefusedCRD bool
}

// A Feature is a part of the language that not every release can run.
type Feature int

// The features.
const (
	Aliases Feature = iota + 1
	Plural
	NameRule
	ComputedSelector
	NewFunctions
	Backticks
	EachOfSeveralKinds
	EngineID
	ReservedKeys
	DeletionPolicy
	OtherDeletionPolicy
	BytesInTemplate
	BytesInStatus
	UintInStatus
)

// All holds the releases, the oldest first.
var All = []*Dialect{
	{
		Name: "0.9", Version: "v0.9.3",
		lacks:           []Feature{Aliases, Plural, NameRule, ComputedSelector, NewFunctions, Backticks},
		failsOn:         []Feature{EachOfSeveralKinds, DeletionPolicy, BytesInStatus, UintInStatus},
		RendersFromLive: true, SharesExpressions: true, TakesMembers: true, PrunesOnlyServed: true,
		AwaitsPruned: true, TearsDownByName: true,
		DeletesByLabel: true, DeletesReferenced: true, DeletesContainersInUse: true, LeavesJobPods: true,
		AppliesAggregatedRules: true, ReappliesEmptyParameters: true, MissesCRDChanges: true, RunsOnRefusedCRD: true,
	},
	{
		Name: "0.10", Version: "v0.10.0", NewKind: "Graph",
		refuses:      []Feature{EngineID, ReservedKeys, OtherDeletionPolicy},
		failsOn:      []Feature{BytesInTemplate, BytesInStatus, UintInStatus},
		SingleQuotes: true, RefusesUnclosed: true, FirstEnumBreaks: true,
		HashesInventory: true, StampsChildren: true, ShortensLabels: true,
		GoesOnAfterFailure: true, InclusionWaits: true, PrunesWhileWaiting: true, ExactInventory: true,
		AbsentIsEmpty: true, MayOmitEmpty: true, AcknowledgesAtOnce: true,
		DeletesByLabel: true, DeletesReferenced: true, DeletesContainersInUse: true, LeavesJobPods: true,
		AppliesAggregatedRules: true, ReappliesEmptyParameters: true, MissesCRDChanges: true, RunsOnRefusedCRD: true,
	},
}

// Default is assumed where there is no sign of any.
var Default = All[0]

// Auto asks for the release to be told for each instance.
const Auto = "auto"

// Named returns the release that a user asks for, or nil for [Auto] and for the empty name.
func Named(name string) (*Dialect, error) {
	if i := slices.IndexFunc(All, func(d *Dialect) bool { return d.Name == name }); i >= 0 {
		return All[i], nil
	}
	if name != "" && name != Auto {
		return nil, fmt.Errorf("unknown kro version %q: want %s, %s", name, Auto, strings.Join(Names(All...), ", "))
	}
	return nil, nil
}

// Names returns the distinct names of some releases, the oldest first.
func Names(some ...*Dialect) (names []string) {
	for _, d := range All {
		if slices.Contains(some, d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// Preferring returns all releases: that one, if it is not nil, and then the newest first.
func Preferring(first *Dialect) []*Dialect {
	order := slices.DeleteFunc(slices.Clone(All), func(d *Dialect) bool { return d == first })
	if first != nil {
		order = append(order, first)
	}
	slices.Reverse(order)
	return order
}

// ByHash returns the release that leaves an instance with or without the hash of its inventory.
func ByHash(hasHash bool) *Dialect {
	newestFirst := Preferring(nil)
	return newestFirst[slices.IndexFunc(newestFirst, func(d *Dialect) bool { return d.HashesInventory == hasHash })]
}

// Label returns the version to label with: the first found that is not another release's, or else our own.
func (d *Dialect) Label(found ...string) string {
	for _, version := range found {
		if version != "" && !slices.ContainsFunc(All, func(other *Dialect) bool { return other != d && strings.HasPrefix(version, "v"+other.Name+".") }) {
			return version
		}
	}
	return d.Version
}

func (d *Dialect) String() string { return "kro " + strings.TrimPrefix(d.Version, "v") }

// Objection says what the release has against a use of a feature, or is empty.
// Refused is set if it would not run the definition at all.
func (d *Dialect) Objection(f Feature, use string) (objection string, refused bool) {
	switch {
	case slices.Contains(d.lacks, f):
		return fmt.Sprintf("%s has no %s: it needs a later release", d, use), true
	case slices.Contains(d.refuses, f):
		return fmt.Sprintf("%s refuses %s", d, use), true
	case d.FailsOn(f):
		return fmt.Sprintf("%s %s", d, use), false
	}
	return "", false
}

// FailsOn reports whether the release accepts a feature, and then cannot do it.
func (d *Dialect) FailsOn(f Feature) bool { return slices.Contains(d.failsOn, f) }
