// Package schedule decides which instance gets a pass, and when. The queue knows
// lanes, echoes, retries and the end of a run; the [Scheduler] feeds it from informers.
//
// The queue is written here because client-go's workqueue has none of lanes,
// echoes or an end.
package schedule
