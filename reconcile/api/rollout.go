package api

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutOptions configure Rollout. They must select one graph. Its new definition is either in Documents, or is the revision To.
type RolloutOptions struct {
	Options

	To int64
	// Undo moves back the instances that an earlier rollout has left moved, and needs no new definition.
	Undo bool

	// Waves holds how many instances are moved after each wave, as a count or a percentage. First, if set, selects the instances that go first.
	Waves []intstr.IntOrString
	First labels.Selector
	// Soak is how long an instance must stay healthy. Timeout limits each wave, with its soak. Zero means no limit.
	Soak, Timeout time.Duration

	// Trial hands the instances back after the last wave, instead of waiting for the merge of Documents.
	Trial bool
	// Keep leaves the instances moved if the rollout stops. DryRun only plans the waves.
	Keep, DryRun bool
	// Force makes changes that no hand-back can undo, and accepts a Pod template that no Pod has run.
	Force bool

	// Judge returns the verdict of the gate on a wave's plan, and may mark the plan's rows. It is required.
	Judge func(*Plan) *Gate
	// Progress, if set, is called whenever the wave in progress changes. It must not block.
	Progress func(WaveProgress)
	// Begin and Emit receive the events, as they do for [RunOptions].
	Begin func(Outline)
	Emit  func(Event) error
}

// A Wave is the instances that a rollout moves together.
type Wave struct {
	// Number counts from 1 to Of.
	Number int `json:"number"`
	Of     int `json:"of"`
	// Instances holds each namespace/name that is new in this wave.
	Instances []string `json:"instances"`
}

// WaveProgress says what a rollout is waiting for. The zero value means nothing.
type WaveProgress struct {
	// Step is a phrase such as "Wave 2 of 3".
	Step           string
	Healthy, Total int
	// SoakEnds is when the step ends if every instance stays healthy. It is zero unless they all are.
	SoakEnds time.Time
}

// RolloutOutcome says how a rollout has ended.
type RolloutOutcome string

// The outcomes.
const (
	// RolloutComplete means that every wave is healthy on the new definition, and after a merge the other instances too.
	RolloutComplete RolloutOutcome = "complete"
	// RolloutTried means that every wave of a trial was healthy, and that its instances are healthy again on the definition in force.
	RolloutTried RolloutOutcome = "tried"
	// RolloutPlanned means that the gate has passed every plan of a dry run.
	RolloutPlanned RolloutOutcome = "planned"
	// RolloutUndone means that [RolloutOptions.Undo] has succeeded.
	RolloutUndone RolloutOutcome = "undone"
	// RolloutStopped is any other end.
	RolloutStopped RolloutOutcome = "stopped"
)

// A RolloutResult is the result of Rollout.
type RolloutResult struct {
	Graph   string
	Scope   Scope
	Outcome RolloutOutcome
	// Why says why the rollout has stopped.
	Why string
	// Reached counts the instances that were found healthy on the new definition, and Skipped those that were left out.
	Reached, Skipped int
	// Undone counts the instances that were moved back, and Left those that stay moved although the rollout is not complete.
	Undone, Left int
	// Unrecovered says what is still wrong after instances were moved back, or is empty.
	Unrecovered string
	// IsMerged is set if the new definition is the one in force.
	IsMerged bool
	Elapsed  time.Duration
}

// A PinsInGitError means that a rollout cannot pin some instances, because a GitOps tool applies their revision annotation.
type PinsInGitError struct {
	// Instances holds each as "Kind namespace/name".
	Instances  []string
	Annotation string
}

func (e *PinsInGitError) Error() string {
	return fmt.Sprintf("the files in Git set the revision of %d of the instances, so the next sync would undo a rollout; commit these annotations instead", len(e.Instances))
}
