// Package revision compares two versions of a definition, and lists the revisions that kro has kept of an RGD.
package revision
