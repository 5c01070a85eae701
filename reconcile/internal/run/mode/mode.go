// Package mode is the table of what a run may do. Serving, borrowing, handing back and deleting are the same run in
// different modes. Other packages test the fields of a [Mode]; only the switch in pass.Run compares whole modes.
package mode

import "github.com/kubectl-rgd/kubectl-rgd/reconcile/api"

// A Mode describes one kind of run.
type Mode struct {
	// NeedsGraph says that the run applies the graph's templates. Otherwise it relies on the inventory
	// that each instance records, and works even if the RGD is invalid.
	NeedsGraph bool
	// ReplacesKro says that the run is the controller of the kind. It installs the CRD, applies the instances
	// in the user's files, may take a Lease, and leaves finalizers on the instances when it ends.
	ReplacesKro bool
	// HandlesLoans says that the run works alongside a running kro, on instances that are suspended for
	// kro. It needs the user's name, and leaves nested instances to kro.
	HandlesLoans bool
	// TakesLoans says that the run suspends the selected instances, and hands them back when it ends.
	TakesLoans bool
	// DeletesInstances says that the run deletes the selected instances, and KeepsChildren
	// that it releases their children instead of deleting those too.
	DeletesInstances, KeepsChildren bool
	// EndsByItself says that the run ends when its work is done, without --once.
	EndsByItself bool
}

// The modes.
var (
	Serve    = Mode{NeedsGraph: true, ReplacesKro: true}
	Borrow   = Mode{NeedsGraph: true, HandlesLoans: true, TakesLoans: true}
	HandBack = Mode{HandlesLoans: true, EndsByItself: true}
	Delete   = Mode{DeletesInstances: true, EndsByItself: true}
	Orphan   = Mode{DeletesInstances: true, KeepsChildren: true, EndsByItself: true}
)

// Of returns the mode that the options ask for.
func Of(opts api.RunOptions) Mode {
	switch {
	case opts.Borrow:
		return Borrow
	case opts.HandBack:
		return HandBack
	case opts.Delete != nil && opts.Delete.Orphan:
		return Orphan
	case opts.Delete != nil:
		return Delete
	}
	return Serve
}
