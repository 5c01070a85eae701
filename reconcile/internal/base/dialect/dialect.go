// Package dialect is the table of differences between kro versions. No other package compares versions: the engine reads the field
// that describes the behaviour in question.
package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// A Dialect describes the behaviour of one kro version. It is read-only.
type Dialect struct {
	// Name is what a user passes to select this version. Version is the value of the kro-version label that it writes.
	Name, Version string
	// NewKind is a kind in kro.run/v1alpha1 that no earlier version installs, so its presence identifies this version.
	NewKind string

	// This version lacks features that were added later, refuses features that only earlier versions accept, and failsOn features
	// that it accepts but cannot run.
	lacks, refuses, failsOn []Feature
	// SingleQuotes means that a brace inside single quotes does not end an expression. RefusesUnclosed means that an unclosed "${"
	// is an error instead of plain text.
	SingleQuotes, RefusesUnclosed bool
	// FirstEnumBreaks treats adding an enum to a field that had none as a breaking change to the CRD.
	FirstEnumBreaks bool

	// HashesInventory gives an instance an inventory in its first write, with a hash that is checked on deletion.
	HashesInventory bool
	// StampsChildren annotates each child with its node and apply order, and prunes and deletes by that order.
	StampsChildren bool
	// ShortensLabels replaces a value that is too long for a label with its hash.
	ShortensLabels bool

	// GoesOnAfterFailure still applies the nodes that do not depend on a failed expression, and still writes the status.
	GoesOnAfterFailure bool
	// InclusionWaits evaluates includeWhen only once all dependencies are ready, and waits if it reads a missing instance field.
	InclusionWaits bool
	// PrunesWhileWaiting prunes the unwanted children of finished nodes while other nodes are still waiting.
	PrunesWhileWaiting bool
	// ExactInventory includes the kinds of nodes that a pass did not reach, and shrinks to what was applied after a complete pass.
	ExactInventory bool
	// AbsentIsEmpty makes status expressions see an excluded or waiting node as {}, unless it is a collection.
	AbsentIsEmpty bool
	// MayOmitEmpty omits an empty optional value from a child, if a feature gate is on.
	MayOmitEmpty bool

	// The remaining fields describe what kro does and we do not, so that a plan can warn about it.

	// RendersFromLive evaluates all the expressions it can against the live objects before it applies or prunes anything.
	RendersFromLive bool
	// SharesExpressions evaluates identical expressions once, so an includeWhen that repeats a readyWhen does not wait for it.
	SharesExpressions bool
	// TakesMembers applies a member of a collection even if another instance owns it.
	TakesMembers bool
	// PrunesOnlyServed fails every prune while a kind in the inventory is not served.
	PrunesOnlyServed bool
	// AwaitsPruned keeps the instance unready while a finalizer blocks the deletion of a pruned child.
	AwaitsPruned bool
	// AcknowledgesAtOnce writes a status as soon as an instance is suspended, instead of after the next event on a child.
	AcknowledgesAtOnce bool
	// AppliesStatus also writes an instance's status with a server-side apply, which needs the right to patch it.
	AppliesStatus bool
	// TearsDownByName deletes, with an instance, exactly the objects that its spec renders, whoever owns them.
	TearsDownByName bool
	// DeletesByLabel deletes every object with the instance's labels, even if another controller copied the labels there.
	DeletesByLabel bool
	// DeletesReferenced deletes a former child that the graph now only reads as an external reference.
	DeletesReferenced bool
	// DeletesContainersInUse deletes a Namespace or a CRD although objects in it are still wanted.
	DeletesContainersInUse bool
	// LeavesJobPods deletes a Job without its Pods.
	LeavesJobPods bool
	// AppliesAggregatedRules overwrites the rules that the control plane has aggregated into a ClusterRole.
	AppliesAggregatedRules bool
	// ReappliesEmptyParameters sends a StorageClass's empty parameters in each pass, which the API server rejects.
	ReappliesEmptyParameters bool
	// MissesCRDChanges leaves the CRD as it is after some kinds of change to the schema.
	MissesCRDChanges bool
	// RunsOnRefusedCRD runs the new templates against the old CRD after refusing to update that CRD.
	RunsOnRefusedCRD bool
}

// A Feature is a part of the RGD language that some kro version cannot run.
type Feature int

// The features that [Dialect.Objection] can be asked about.
const (
	Aliases             Feature = iota + 1 // shortNames or categories in the schema
	Plural                                 // an explicit plural in the schema
	NameRule                               // a validation rule for instance names
	ComputedSelector                       // a selector that is one expression as a whole
	NewFunctions                           // a CEL function that older versions lack
	Backticks                              // a CEL field name in backticks
	EachOfSeveralKinds                     // readyWhen on collections of different kinds
	EngineID                               // the node id "graphengine"
	ReservedKeys                           // a label or annotation in a template that kro reserves
	DeletionPolicy                         // the deletion-policy annotation
	OtherDeletionPolicy                    // a literal deletion policy other than Delete or Orphaned
	BytesInTemplate                        // a template expression that returns bytes
	BytesInStatus                          // a status expression that returns bytes
	UintInStatus                           // a status expression that returns a uint
)

// All holds the supported kro versions, oldest first.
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
		AbsentIsEmpty: true, MayOmitEmpty: true, AcknowledgesAtOnce: true, AppliesStatus: true,
		DeletesByLabel: true, DeletesReferenced: true, DeletesContainersInUse: true, LeavesJobPods: true,
		AppliesAggregatedRules: true, ReappliesEmptyParameters: true, MissesCRDChanges: true, RunsOnRefusedCRD: true,
	},
}

// Default is the version to assume when none can be detected.
var Default = All[0]

// Auto is the version name that asks for the version to be detected for each instance.
const Auto = "auto"

// Named returns the version with the given name. It returns nil, and no error, for [Auto] and for the empty name.
func Named(name string) (*Dialect, error) {
	if i := slices.IndexFunc(All, func(d *Dialect) bool { return d.Name == name }); i >= 0 {
		return All[i], nil
	}
	if name != "" && name != Auto {
		return nil, fmt.Errorf("unknown kro version %q: want %s, %s", name, Auto, strings.Join(Names(All...), ", "))
	}
	return nil, nil
}

// Names returns the distinct names of the given versions, oldest first.
func Names(some ...*Dialect) (names []string) {
	for _, d := range All {
		if slices.Contains(some, d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// Preferring returns all versions, newest first, except that first leads if it is not nil.
func Preferring(first *Dialect) []*Dialect {
	order := slices.DeleteFunc(slices.Clone(All), func(d *Dialect) bool { return d == first })
	if first != nil {
		order = append(order, first)
	}
	slices.Reverse(order)
	return order
}

// ByHash returns the newest version that writes an inventory hash or, if hasHash is false, the newest that does not.
func ByHash(hasHash bool) *Dialect {
	newestFirst := Preferring(nil)
	return newestFirst[slices.IndexFunc(newestFirst, func(d *Dialect) bool { return d.HashesInventory == hasHash })]
}

// Label returns the value for the kro-version label: the first in found that is not of another dialect, or else d.Version.
func (d *Dialect) Label(found ...string) string {
	for _, version := range found {
		if version != "" && !slices.ContainsFunc(All, func(other *Dialect) bool { return other != d && strings.HasPrefix(version, "v"+other.Name+".") }) {
			return version
		}
	}
	return d.Version
}

func (d *Dialect) String() string { return "kro " + strings.TrimPrefix(d.Version, "v") }

// Objection describes the problem that this version has with a use of a feature, or returns "" if it has none. It sets refused if
// the version would reject the whole RGD.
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

// FailsOn reports whether this version accepts a feature but cannot run it.
func (d *Dialect) FailsOn(f Feature) bool { return slices.Contains(d.failsOn, f) }
