// Package api holds the types that package reconcile publishes under aliases.
// Their fields and methods are therefore public; this package's functions are not.
package api
