// Package definition turns documents and stored RGDs into blueprints, and options
// into a selection of graphs and instances. Every command starts with [Load].
// What it needs of a cluster it asks of a [Source].
package definition
