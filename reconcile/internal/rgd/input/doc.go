// Package input turns the user's documents, the cluster's RGDs and the options into a
// selection of graphs and instances. Every command starts with [Load].
package input
