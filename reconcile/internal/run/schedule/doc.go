// Package schedule decides which instance is reconciled, and when. The [Scheduler] feeds a work queue from informers.
//
// The queue is not client-go's workqueue, because it needs three things that workqueue lacks: two priorities
// (lanes), ignoring the watch events that a pass caused itself (echoes), and knowing when a run has no more work.
package schedule
