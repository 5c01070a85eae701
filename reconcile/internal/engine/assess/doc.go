// Package assess decides what state an instance is in, and which actions are due for it.
//
// [Instance.Assess] is the only place that decides the phase, each child's action and what holds it back, what to delete and
// in which order, the status, and the obstacles to being ready. A reconcile pass carries out the [Assessment], and every
// other command reports it. Commands differ in the [Store] that they read, and in their [View] of what an apply would return.
//
// The package sends no request and writes nothing.
package assess
