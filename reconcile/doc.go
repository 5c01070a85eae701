// Package reconcile runs kro's instance reconciler in the foreground.
//
// [Run] follows or converges a cluster and reports each step as an [api.Event].
// [Diff] predicts what Run would change and [Tree] explains where each instance
// stands. [Check], [Render] and [DiffFrom] need no cluster.
//
// Values in results are already masked, unless [api.Options.ShowSecrets] is set.
// They are not escaped for a terminal.
package reconcile
