package supervise

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// RemoveCRDs deletes the selected graphs' CRDs if this plugin installed them and nothing needs them, and warns about the others. Call
// it after the instances are deleted and [Supervisor.Follow] has returned. A dry run ignores the instances in wouldBeDeleted.
func (s *Supervisor) RemoveCRDs(ctx context.Context, wouldBeDeleted func(object.Key) bool) error {
	session := s.config.Session
	session.Catalog.ForgetAll() // an RGD may have been created since the last build
	request := session.Request()
	request.KindsOnly, request.Previous = true, s.previous
	set, err := input.Load(ctx, request)
	if err != nil {
		return err
	}
	chosen, _ := set.Compile(ctx)
	for _, compiled := range chosen {
		rgd, err := set.ResolveCRD(ctx, compiled)
		if err == nil && (rgd.CRDState.CRD != nil || rgd.CRDState.Served) {
			err = s.removeCRD(ctx, rgd, wouldBeDeleted)
		}
		if err != nil {
			return fault.Explained("cannot remove the CRD "+compiled.Definition.CRDName()+": "+fault.Describe(err), err)
		}
	}
	return nil
}

func (s *Supervisor) removeCRD(ctx context.Context, rgd *definition.Compiled, wouldBeDeleted func(object.Key) bool) error {
	session, why := s.config.Session, rgd.WhyCRDStays()
	if why == "" {
		instances, err := session.Client.List(ctx, kube.Ref{Resource: rgd.Definition.InstanceKind().Resource()}, "")
		if err != nil {
			return err
		}
		instances = slices.DeleteFunc(instances, func(o *unstructured.Unstructured) bool { return !s.config.Run.Apply && wouldBeDeleted(object.KeyOf(o)) })
		if len(instances) > 0 {
			why = "it still has the instance " + phrase.AndMore(object.KeyOf(instances[0]).String(), len(instances))
		}
	}
	if why != "" {
		session.Warnf("the CRD %s is not deleted: %s", rgd.Definition.CRDName(), why)
		return nil
	}
	event := api.Event{Type: api.EventDelete, Graph: rgd.Name(), Object: rgd.CRDRef(), Reason: "Uninstalled", Message: "no instance is left, and no RGD defines it", Pending: !s.config.Run.Apply}
	if s.config.Run.Apply {
		at := kube.Ref{Resource: definition.CRDResource, Name: rgd.CRDState.CRD.Name}
		left, err := session.Client.Delete(ctx, at, object.Wrap(crd.Encode(rgd.CRDState.CRD)), false)
		// Wait until the CRD is gone, because until then a CRD with the same name cannot be installed.
		for try := 1; left != nil && err == nil && pace.Sleep(ctx, pace.Doubled(20*time.Millisecond, try, time.Second)); try++ {
			if left, err = session.Client.Get(ctx, at); left != nil && !object.IsDeleting(left) {
				break
			}
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	s.config.Stream.Emit(event)
	return nil
}
