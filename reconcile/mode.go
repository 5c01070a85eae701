package reconcile

import (
	"cmp"
	"context"
	"errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
)

func checkOptions(opts api.RunOptions) error {
	m := mode.Of(opts)
	switch {
	case opts.Policy == api.PolicyPeriodic && opts.Resync <= 0:
		return errors.New("the periodic policy needs a resync interval")
	case opts.For != "" && opts.Apply:
		return errors.New("a run that writes cannot select its instance with --for")
	case opts.Borrow && opts.HandBack, m.HandlesLoans && opts.Delete != nil:
		return errors.New("a run can do only one of borrowing, handing back and deleting")
	case m.HandlesLoans && !opts.Apply:
		return errors.New("a read-only run cannot borrow or hand back instances")
	case !m.ReplacesKro && (opts.Election != nil || opts.UpdateCRD):
		return errors.New("only a run that reconciles in place of kro can take a Lease or change a CRD")
	}
	return nil
}

// finishMode does what the mode requires after the last pass. Borrowed instances are handed back even if the run ended with err.
func (r *run) finishMode(ctx context.Context, summary *api.Summary, err error) error {
	switch {
	case r.steering != nil: // the rollout decides what becomes of the loans
	case mode.Of(r.opts).TakesLoans:
		return cmp.Or(r.scheduler.EndLoans(context.WithoutCancel(ctx), r.opts.Keep, summary), err)
	case r.opts.HandBack && err == nil && ctx.Err() == nil:
		return r.exitError(ctx, r.scheduler.CountOtherLoans(ctx, summary))
	case r.opts.Delete != nil && r.opts.Delete.CRD && err == nil && ctx.Err() == nil:
		return r.exitError(ctx, r.supervisor.RemoveCRDs(ctx, r.scheduler.Covers))
	}
	return err
}
