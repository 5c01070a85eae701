// Package assess decides how one instance stands and what is due for it.
//
// [Instance.Assess] is the only place where that is worked out: the phase, each
// child's action and what holds it back, what is to be deleted and in which order,
// the status, and the obstacles to being ready. A pass carries an [Assessment] out,
// and every other command words it. The commands differ in the [Store] that is
// read, and in the [View] of what an apply would return.
//
// The package sends no request and writes nothing.
package assess
