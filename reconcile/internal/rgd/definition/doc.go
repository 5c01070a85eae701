// Package definition represents one ResourceGraphDefinition: where it came from, its compiled graph, the state of its CRD, and the
// version of kro that serves it. It reads the cluster only through a [Source].
package definition
