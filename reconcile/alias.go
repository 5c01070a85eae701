package reconcile

import "github.com/kubectl-rgd/kubectl-rgd/reconcile/api"

// Defaults for the options that are left zero.
const (
	DefaultConcurrency     = api.DefaultConcurrency
	DefaultCostLimit       = api.DefaultCostLimit
	DefaultCollectionLimit = api.DefaultCollectionLimit
)

// Options choose graphs and instances.
type Options = api.Options

// A Target is a graph and, optionally, one of its instances. Graph is a
// definition's name or its kind, plural or short name, in any letter case.
type Target = api.Target

// Limits bound the work that one instance can cause.
type Limits = api.Limits

// Policy says how [Run] learns of changes to children.
type Policy = api.Policy

// The policies. The zero value is reactive.
const (
	PolicyReactive = api.PolicyReactive
	PolicyPeriodic = api.PolicyPeriodic
)

// RunOptions configure [Run].
type RunOptions = api.RunOptions

// An Election names the Lease that replicas compete for.
type Election = api.Election

// A Reload is the whole input after a change, or why it cannot be read.
type Reload = api.Reload

// DiffOptions configure [Diff].
type DiffOptions = api.DiffOptions

// A Document is one object of the user's input: a definition, an instance, a
// CRD or anything else.
type Document = api.Document

// A Position is a place in a file. Line and Column count from 1, in
// characters, and are 0 if not known.
type Position = api.Position

// Severity tells a mistake from a warning.
type Severity = api.Severity

// The severities of a [Diagnostic].
const (
	SeverityError   = api.SeverityError
	SeverityWarning = api.SeverityWarning
)

// A Diagnostic is one finding about the input.
type Diagnostic = api.Diagnostic

// Findings are the result of [Check].
type Findings = api.Findings

// An InvalidError says that the input cannot be used, and why.
type InvalidError = api.InvalidError

// EventType says what an [Event] is about.
type EventType = api.EventType

// The types of event.
const (
	EventGraph      = api.EventGraph      // a definition was loaded, reloaded or removed
	EventWatch      = api.EventWatch      // an informer started
	EventUnwatch    = api.EventUnwatch    // an informer stopped
	EventRequeue    = api.EventRequeue    // an instance went back on the queue
	EventDrift      = api.EventDrift      // someone else changed what the graph declares
	EventRepair     = api.EventRepair     // that drift is gone
	EventCreate     = api.EventCreate     // an object was created
	EventUpdate     = api.EventUpdate     // an object followed a change of its inputs
	EventDelete     = api.EventDelete     // an object was pruned or torn down
	EventRelease    = api.EventRelease    // an object left its instance, and stays
	EventAdopt      = api.EventAdopt      // an unmanaged object was taken over
	EventWait       = api.EventWait       // work is blocked
	EventReady      = api.EventReady      // an instance converged
	EventConflict   = api.EventConflict   // an object has another owner or a rival writer
	EventError      = api.EventError      // something failed
	EventBorrow     = api.EventBorrow     // an instance was taken from kro, or handed back
	EventConnection = api.EventConnection // the API server was lost or is back
)

// An Event is one thing that [Run] saw or did.
type Event = api.Event

// EventTypes returns them all.
func EventTypes() []EventType { return api.EventTypes() }

// An Outline is a guess at the longest names in a run's events, for a printer to make room.
type Outline = api.Outline

// An ObjectRef names an object.
type ObjectRef = api.ObjectRef

// Strings that stand in for a value in results.
const (
	KnownAfterApply = api.KnownAfterApply
	Masked          = api.Masked
)

// Cause says why a field differs.
type Cause = api.Cause

// The causes of a [Change].
const (
	CauseDefinition = api.CauseDefinition
	CauseInstance   = api.CauseInstance
	CauseDrift      = api.CauseDrift
	CauseUnknown    = api.CauseUnknown
)

// A Change is one field that differs. Live and Desired are JSON values, and
// nil where the field is absent.
type Change = api.Change

// An Origin is the part of a definition that gives a field its value.
type Origin = api.Origin

// An Input is something that an expression read, with its value as short text.
type Input = api.Input

// A Scope says which instances a result covers.
type Scope = api.Scope

// A Way leads from an instance down to an object.
type Way = api.Way

// A DriftCount says how often one manager changed one field of a kind.
type DriftCount = api.DriftCount

// An InstanceName finds an instance in the cluster.
type InstanceName = api.InstanceName

// A Summary is how a [Run] ended.
type Summary = api.Summary

// Unready is an instance that has not converged, and why.
type Unready = api.Unready

// Action is what a [Plan] expects to happen to an object.
type Action = api.Action

// The actions.
const (
	ActionCreate  = api.ActionCreate
	ActionUpdate  = api.ActionUpdate
	ActionDelete  = api.ActionDelete
	ActionRelease = api.ActionRelease
	ActionAdopt   = api.ActionAdopt
	ActionFail    = api.ActionFail
	ActionUnknown = api.ActionUnknown
	ActionNone    = api.ActionNone
)

// A Plan is what [Run] would change.
type Plan = api.Plan

// PlanSummary counts a plan's objects, CRDs included. A held object counts
// under its action too, and an unreadable one under Unknown.
type PlanSummary = api.PlanSummary

// An InstancePlan is what would happen to one instance and its children.
type InstancePlan = api.InstancePlan

// An ObjectPlan is what would happen to one object. For a node that cannot be
// rendered, Object has no name.
type ObjectPlan = api.ObjectPlan

// A StatusPlan is what would become of an instance's status.
type StatusPlan = api.StatusPlan

// A KroPlan is what kro would do to an object, whatever holds us back.
type KroPlan = api.KroPlan

// State is where an instance, node or object stands in a [Forest].
type State = api.State

// The states.
const (
	StateReady      = api.StateReady
	StateWaiting    = api.StateWaiting
	StateDrifted    = api.StateDrifted
	StateExcluded   = api.StateExcluded
	StateFailed     = api.StateFailed
	StateDeleting   = api.StateDeleting
	StateNotVisible = api.StateNotVisible
	StateSuspended  = api.StateSuspended
	StateUnserved   = api.StateUnserved
	StateUnknown    = api.StateUnknown
)

// A Forest is the result of [Tree].
type Forest = api.Forest

// A Shape is a graph without its instances.
type Shape = api.Shape

// A NodeShape is one entry of a definition's resources.
type NodeShape = api.NodeShape

// An InstanceTree is an instance and its nodes, in dependency order. Here and
// below, Why holds the root causes of a state other than ready, a line each.
type InstanceTree = api.InstanceTree

// A NodeTree is a node and its objects.
type NodeTree = api.NodeTree

// An ObjectTree is one object of a node.
type ObjectTree = api.ObjectTree

// A Warning is a Kubernetes event of that type.
type Warning = api.Warning

// A Field is a value that a template declares.
type Field = api.Field

// GraphState says whether a definition runs.
type GraphState = api.GraphState

// The states of a graph.
const (
	GraphActive   = api.GraphActive
	GraphInactive = api.GraphInactive // kro says so, or the definition cannot run in this cluster
	GraphAbsent   = api.GraphAbsent   // the cluster has its CRD, and no RGD
	GraphUnknown  = api.GraphUnknown  // the definition could not be read, or is newer than this plugin
)

// An Overview is the result of [Status].
type Overview = api.Overview

// GraphHealth is how one graph stands.
type GraphHealth = api.GraphHealth

// Unhealthy is an instance that needs a look.
type Unhealthy = api.Unhealthy

// KroHealth says whether a kro controller runs.
type KroHealth = api.KroHealth

// Liveness is what a controller's Lease tells.
type Liveness = api.Liveness

// The kinds of liveness.
const (
	LivenessAlive   = api.LivenessAlive
	LivenessDead    = api.LivenessDead
	LivenessUnknown = api.LivenessUnknown
)

// An Evaluator evaluates CEL in the scope of one instance, as that was when it was read.
type Evaluator = api.Evaluator

// A Rendering is the result of [Render].
type Rendering = api.Rendering

// A SkippedNode is a node that is pending or, if Failed, whose expression failed.
type SkippedNode = api.SkippedNode

// A GraphName is how a graph in the cluster can be addressed.
type GraphName = api.GraphName

// A RevisionList is the result of [History].
type RevisionList = api.RevisionList

// A Revision is a spec that kro has accepted for a graph.
type Revision = api.Revision

// The group and the kind of a graph's tests.
const (
	TestGroup = api.TestGroup
	TestKind  = api.TestKind
)

// TestOptions configure [Test]. The documents in Options are the tests.
type TestOptions = api.TestOptions

// A TestReport is the result of [Test].
type TestReport = api.TestReport

// A CaseResult is what came of one case. A case ends with its first step that fails.
type CaseResult = api.CaseResult

// A TestFailure is one expectation that was not met.
type TestFailure = api.TestFailure

// GraphCoverage says what of a definition no step of any case has ended with.
type GraphCoverage = api.GraphCoverage

// A CoverageGap is a node that was never rendered, or an outcome that was never seen.
type CoverageGap = api.CoverageGap

// An InstanceAPI is the result of [Describe]: a graph's kind, for those who write its instances.
type InstanceAPI = api.InstanceAPI

// A Deletion says how instances are deleted. It needs no definition.
type Deletion = api.Deletion

// A Loan says who has borrowed an instance from kro.
type Loan = api.Loan

// A BorrowedInstance counts as suspended.
type BorrowedInstance = api.BorrowedInstance
