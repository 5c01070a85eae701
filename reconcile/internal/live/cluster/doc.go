// Package cluster reads a cluster for the packages that decide: a [Catalog] is the
// source of definitions, and a [Reader] the store of one instance. [List] takes
// one look for the commands that do not follow the cluster.
package cluster
