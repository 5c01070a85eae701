// Package cluster reads a cluster for the engine. A [Catalog] supplies RGDs, CRDs and kinds, and a [Reader] supplies
// the live objects of one instance. [List] reads the selected instances once, for the commands that do not watch.
package cluster
