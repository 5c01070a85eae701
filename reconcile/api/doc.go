// Package api holds the options and the results of package reconcile. Their JSON is what
// the commands print with -o json.
package api
