// Package reconcile runs kro's instance reconciler in the foreground.
//
// [Run] watches or reconciles a cluster and reports each step as an [api.Event]. [Diff] predicts what Run would
// change, and [Tree] explains the state of each instance. [Check], [Render] and [DiffFrom] need no cluster.
//
// Secret values in results are already masked, unless [api.Options.ShowSecrets] is set. Text is not escaped for a terminal.
package reconcile
