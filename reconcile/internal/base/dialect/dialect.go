// Package dialect is the table of differences between kro versions. No other package compares versions: the engine reads the field
// that describes the behaviour in question.
package dialect

import "slices"

// A Dialect describes the behaviour of one kro version. It is read-only.
type Dialect struct {
	// Name is what a user passes to select this version, and is the first release that behaves so. Version is the
	// value of the kro-version label that it writes.
	Name, Version string
	// NewKind is a kind in kro.run/v1alpha1, and NewField a field of an RGD, that no earlier version installs. Either identifies this version.
	NewKind, NewField string

	// This version lacks features that were added later, refuses features that only earlier versions accept, and failsOn features
	// that it accepts but cannot run.
	lacks, refuses, failsOn []Feature
	// SingleQuotes means that a brace inside single quotes does not end an expression. RefusesUnclosed means that an unclosed "${"
	// is an error instead of plain text.
	SingleQuotes, RefusesUnclosed bool
	// FirstEnumBreaks treats adding an enum to a field that had none as a breaking change to the CRD.
	FirstEnumBreaks bool
	// NoticesPresentation updates the CRD if only its printer columns, short names or categories change.
	NoticesPresentation bool

	// HashesInventory gives an instance an inventory in its first write, with a hash that is checked on deletion.
	HashesInventory bool
	// StampsOrder annotates each child with its apply order, and tears down by that order. PrunesByStamp prunes by it too.
	StampsOrder, PrunesByStamp bool
	// OrdersByDependents gives a node the latest apply order that its dependents allow, instead of the earliest that its dependencies allow.
	OrdersByDependents bool
	// StampsNode annotates each child with the id of its node.
	StampsNode bool
	// PinsRevisions can keep an instance on an earlier revision of its graph, if a feature gate is on.
	PinsRevisions bool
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
	// ChecksRootsForDuplicates changes nothing while two nodes without dependencies declare the same object.
	ChecksRootsForDuplicates bool
	// TakesMembers applies a member of a collection even if another instance owns it.
	TakesMembers bool
	// PrunesOnlyServed fails every prune while a kind in the inventory is not served.
	PrunesOnlyServed bool
	// AwaitsPruned keeps the instance unready while a finalizer blocks the deletion of a pruned child.
	AwaitsPruned bool
	// AcknowledgesAtOnce writes a status as soon as an instance is suspended, instead of after the next event on a child.
	AcknowledgesAtOnce bool
	// HidesSuspension does not show a suspension in the status of an instance whose graph has its own conditions.
	HidesSuspension bool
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
	DeletionPolicyKey                      // the deletion-policy annotation in a template
	DeletionPolicy                         // a deletion policy that may keep a child
	OtherDeletionPolicy                    // a literal deletion policy other than Delete or Orphaned
	BytesInTemplate                        // a template expression that returns bytes
	EncodedObject                          // json.encode of a map, a list or an object that a variable holds
	BytesInStatus                          // a status expression that returns bytes
	UintInStatus                           // a status expression that returns a uint
	Rollout                                // spec.rollout
	PreviousVersions                       // several API versions in the schema
	SpecValidation                         // validation rules for the whole spec of an instance
	Selectable                             // the marker selectable
)

// All holds the supported kro versions, oldest first.
var All = releases()

// releases describes the oldest version in full, and each later version by what it changes.
func releases() (all []*Dialect) {
	d := Dialect{
		lacks: []Feature{
			Aliases, Plural, NameRule, ComputedSelector, NewFunctions, Backticks, Rollout, PreviousVersions, SpecValidation, Selectable,
		},
		failsOn:         []Feature{EachOfSeveralKinds, DeletionPolicy, BytesInStatus, UintInStatus},
		RendersFromLive: true, SharesExpressions: true, TakesMembers: true, PrunesOnlyServed: true,
		AwaitsPruned: true, TearsDownByName: true, HidesSuspension: true,
		DeletesByLabel: true, DeletesReferenced: true, DeletesContainersInUse: true, LeavesJobPods: true,
		AppliesAggregatedRules: true, ReappliesEmptyParameters: true, MissesCRDChanges: true, RunsOnRefusedCRD: true,
	}
	release := func(name, version, newKind, newField string) {
		d.Name, d.Version, d.NewKind, d.NewField = name, version, newKind, newField
		all = append(all, new(d))
	}
	release("0.9", "v0.9.3", "", "")

	// The old engine, with new bookkeeping.
	d.lacks = []Feature{Plural, NameRule, Rollout, PreviousVersions, SpecValidation, Selectable}
	d.refuses = []Feature{ReservedKeys, DeletionPolicyKey}
	d.failsOn = []Feature{DeletionPolicy, EncodedObject, BytesInTemplate, BytesInStatus, UintInStatus}
	d.HashesInventory, d.StampsOrder, d.AcknowledgesAtOnce, d.NoticesPresentation = true, true, true, true
	d.OrdersByDependents, d.TearsDownByName, d.PrunesOnlyServed = true, false, false
	release("0.9.4", "v0.9.4", "", "spec.schema.shortNames")

	// A new engine.
	d.lacks = []Feature{Rollout, PreviousVersions, SpecValidation, Selectable}
	d.refuses = []Feature{EngineID, ReservedKeys, OtherDeletionPolicy}
	d.failsOn = []Feature{BytesInTemplate, BytesInStatus, UintInStatus}
	d.SingleQuotes, d.RefusesUnclosed, d.FirstEnumBreaks = true, true, true
	d.PrunesByStamp, d.StampsNode, d.ShortensLabels, d.AppliesStatus = true, true, true, true
	d.GoesOnAfterFailure, d.InclusionWaits, d.PrunesWhileWaiting, d.ExactInventory = true, true, true, true
	d.AbsentIsEmpty, d.MayOmitEmpty, d.ChecksRootsForDuplicates = true, true, true
	d.RendersFromLive, d.SharesExpressions, d.TakesMembers, d.AwaitsPruned, d.HidesSuspension = false, false, false, false, false
	d.OrdersByDependents = false
	release("0.10", "v0.10.0", "Graph", "spec.schema.plural")

	d.lacks, d.PinsRevisions = nil, true
	release("0.11", "v0.11.0", "", "spec.rollout")
	return all
}

// Objection completes "kro ..." with the problem that this version has with a use of a feature, or returns "" if it has none.
// It sets refused if the version would reject the whole RGD.
func (d *Dialect) Objection(f Feature, use string) (objection string, refused bool) {
	switch {
	case slices.Contains(d.lacks, f):
		return "has no " + use + ": it needs a later release", true
	case slices.Contains(d.refuses, f):
		return "refuses " + use, true
	case d.FailsOn(f):
		return use, false
	}
	return "", false
}

// Lacks reports whether a feature was added after this version.
func (d *Dialect) Lacks(f Feature) bool { return slices.Contains(d.lacks, f) }

// FailsOn reports whether this version accepts a feature but cannot run it.
func (d *Dialect) FailsOn(f Feature) bool { return slices.Contains(d.failsOn, f) }
