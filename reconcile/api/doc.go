// Package api holds the options and the results of package reconcile. The results' JSON is what the commands print with -o json.
//
// A graph is a ResourceGraphDefinition (RGD), also called a definition. Its nodes are the entries of spec.resources.
// An instance is an object of the kind that a graph defines, and its children are the objects that the nodes render.
package api
