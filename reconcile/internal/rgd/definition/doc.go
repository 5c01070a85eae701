// Package definition holds one ResourceGraphDefinition: where it came from, its compiled
// graph, the state of its CRD, and the version of kro that serves it. What it needs to
// know of a cluster, it asks of a [Source].
package definition
