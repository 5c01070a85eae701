package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// establishTimeout limits the wait for a CRD to be established. With several API servers, that takes 5 s.
const establishTimeout = 30 * time.Second

// installAll creates or updates the graphs' CRDs, and replaces each element of vetted with its new CRD state. It repeats
// until nothing more is installed, because an outer graph may be waiting for the CRD of a graph that it nests.
func (r *rollout) installAll(ctx context.Context, vetted []*definition.Compiled) error {
	for installed := true; installed; {
		installed = false
		for i, rgd := range vetted {
			if !rgd.RolledOut() || r.failures[rgd.Name()] != nil {
				continue
			}
			fresh, err := rgd.ResolveCRD(ctx, r.config.Session.Catalog)
			if err == nil {
				var wrote bool
				wrote, err = r.install(ctx, fresh)
				installed = installed || wrote
			}
			if err != nil {
				if fresh, err = r.isolateFailure(ctx, rgd, err); err != nil {
					return err
				}
			}
			vetted[i] = fresh
		}
	}
	return nil
}

// install creates or updates a graph's CRD if needed, and waits until the CRD is established. It reports whether it did either.
func (r *rollout) install(ctx context.Context, rgd *definition.Compiled) (bool, error) {
	session, state, name := r.config.Session, rgd.CRDState, rgd.Definition.CRDName()
	decision := rgd.DecideCRD(r.config.Run.UpdateCRD)
	session.Warn(decision.Warning)
	event := api.Event{Type: api.EventCreate, Graph: rgd.Name(), Reason: "Installed", Object: rgd.CRDRef()}
	if decision.Action == api.ActionUpdate {
		event.Type, event.Reason, event.Message = api.EventUpdate, "Updated", crd.Describe(state.CRDChanges)
	}
	lacksOthers := slices.ContainsFunc(state.Missing, func(gvk schema.GroupVersionKind) bool { return gvk != rgd.Definition.Header.GVK })
	establishing := !state.Served && state.CRD != nil && state.CRD.DeletionTimestamp == nil
	if lacksOthers || decision.Action == "" && !establishing {
		return false, nil
	}
	r.config.Stream.Widen(api.Outline{CRD: event.Object.String()})
	switch {
	case !r.next.Grant(rgd).Write || !r.config.mode().ReplacesKro:
		if decision.Action != "" && r.config.mode().ReplacesKro {
			event.Pending = true
			r.journal.EmitDistinct(event)
		}
		return false, nil
	case !r.triedCRD.Add(rgd.GroupKind()):
		return false, nil
	}

	var err error
	m := assess.MaskOfCRD(session.Mask, rgd)
	if decision.Action != "" {
		if err = session.WriteCRD(ctx, rgd, m, false); err == nil {
			r.config.Stream.Open()
			r.config.Stream.Emit(event)
		}
	}
	if decision.Action == api.ActionCreate && err == nil {
		r.next.Created.CRDs.Add(rgd.GroupKind())
	}
	if decision.Action == api.ActionUpdate {
		session.Catalog.NoteSchemaChange(schema.ParseGroupResource(name))
	}
	if err == nil {
		err = awaitCRD(ctx, session, name)
	}
	if err != nil {
		session.Catalog.ForgetGroup(rgd.GroupKind().Group)
		return false, fault.Explained(fmt.Sprintf("cannot install the CRD %s: %s", name, m.Error(err)), err)
	}
	return true, nil
}

// awaitCRD blocks until a CRD is established. It returns an error if the CRD's names are rejected, it is deleted, or time runs out.
func awaitCRD(ctx context.Context, session *cluster.Session, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, establishTimeout, errors.New("it was not established in time"))
	defer cancel()
	changed := pace.NewSignal()
	query := watch.Query{Resource: definition.CRDResource, Name: name, Source: &watch.Source{MetadataOnly: true}}
	subscription := session.Hub.Subscribe(query, func(watch.Event) { changed.Raise() })
	defer subscription.Close()

	for {
		var retry <-chan time.Time
		if subscription.Wait(ctx) != nil { // no right to watch CRDs
			retry = time.After(100 * time.Millisecond)
		}
		session.Catalog.ForgetGroup(schema.ParseGroupResource(name).Group)
		live, err := session.Catalog.CRD(ctx, name)
		switch {
		case err != nil:
			return err
		case live == nil:
			return errors.New("it was deleted")
		case crd.IsEstablished(live):
			return nil
		case apihelpers.IsCRDConditionFalse(live, apiextensionsv1.NamesAccepted):
			return errors.New(apihelpers.FindCRDCondition(live, apiextensionsv1.NamesAccepted).Message)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
