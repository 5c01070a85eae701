package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

const (
	// maxBelowRequests limits the list requests of one command, and belowPageSize the objects in each response.
	maxBelowRequests, belowPageSize = 100, 500
	// The first narrowLists requests each ask about one object. After that, one list for each namespace is cheaper.
	narrowLists = 6
)

var errTooManyRequests = fmt.Errorf("the objects owned by some unready children, because reading them takes over %d requests; select fewer instances", maxBelowRequests)

// PodResource is the API resource of Pods.
var PodResource = corev1.SchemeGroupVersion.WithResource("pods")

var (
	claims       = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	events       = corev1.SchemeGroupVersion.WithResource("events")
	jobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	deployments  = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	replicaSets  = deployments.GroupVersion().WithResource("replicasets")
	statefulSets = deployments.GroupVersion().WithResource("statefulsets")
	daemonSets   = deployments.GroupVersion().WithResource("daemonsets")
)

// mayOwn returns the resources that an object may own, because the server cannot list by owner. A custom kind may own any workload.
func mayOwn(owner *unstructured.Unstructured) []schema.GroupVersionResource {
	switch object.KeyOf(owner).Kind.String() {
	case "Deployment.apps":
		return []schema.GroupVersionResource{replicaSets}
	case "CronJob.batch":
		return []schema.GroupVersionResource{jobs}
	case "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController":
		return []schema.GroupVersionResource{PodResource}
	}
	if _, isBuiltin := kinds.Builtin(owner.GroupVersionKind()); isBuiltin {
		return nil
	}
	return []schema.GroupVersionResource{deployments, statefulSets, daemonSets, replicaSets, jobs, PodResource}
}

// Below reads the workloads and Pods that children own, and their claims and events, with a limited number of
// requests. It is safe for concurrent use.
type Below struct {
	client   *kube.Client
	requests atomic.Int32
	lists    once.Memo[belowQuery, belowList]
	// forbidden holds the resources that the user may not list. unchecked describes everything else that could not be read.
	forbidden, unchecked once.Set[string]
}

type belowQuery struct {
	in               kube.Ref
	byLabel, byField string
}

type belowList struct {
	objects []*unstructured.Unstructured
	err     error
}

// Below returns a new [Below] with its own request limit. It sends no request.
func (s *Session) Below() *Below { return &Below{client: s.Client} }

// Unchecked says what could not be read so far.
func (b *Below) Unchecked() []string {
	unchecked := slices.Sorted(slices.Values(b.unchecked.Keys()))
	if forbidden := slices.Sorted(slices.Values(b.forbidden.Keys())); len(forbidden) > 0 {
		unchecked = append(unchecked, "the objects owned by unready children, because you are not allowed to list "+strings.Join(forbidden, ", "))
	}
	return unchecked
}

// Owned returns the workloads and Pods that name an object as their owner, the newest first.
func (b *Below) Owned(ctx context.Context, owner *unstructured.Unstructured) (owned []*unstructured.Unstructured) {
	for _, resource := range mayOwn(owner) {
		whole := belowQuery{in: kube.Ref{Resource: resource, Namespace: owner.GetNamespace()}}
		narrow := whole
		if selector := health.PodSelector(owner); selector != nil {
			narrow.byLabel = selector.String()
		}
		for _, live := range b.read(ctx, whole, narrow) {
			if slices.ContainsFunc(live.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() }) {
				owned = append(owned, live)
			}
		}
	}
	slices.SortStableFunc(owned, func(a, b *unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	return owned
}

// Claims returns the claims that a Pod mounts.
func (b *Below) Claims(ctx context.Context, pod *unstructured.Unstructured) (mounted []*unstructured.Unstructured) {
	whole := belowQuery{in: kube.Ref{Resource: claims, Namespace: pod.GetNamespace()}}
	for _, name := range health.ClaimsOf(pod) {
		narrow := whole
		narrow.byField = fields.OneTermEqualSelector("metadata.name", name).String()
		for _, claim := range b.read(ctx, whole, narrow) {
			if claim.GetName() == name {
				mounted = append(mounted, claim)
			}
		}
	}
	return mounted
}

// LatestWarning returns the latest Warning event about an object, or nil. Its message is not masked.
func (b *Below) LatestWarning(ctx context.Context, about *unstructured.Unstructured) (latest *api.Warning) {
	whole := belowQuery{in: kube.Ref{Resource: events, Namespace: cmp.Or(about.GetNamespace(), metav1.NamespaceDefault)}, byField: "type=" + corev1.EventTypeWarning}
	narrow := whole
	narrow.byField += "," + fields.OneTermEqualSelector("involvedObject.name", about.GetName()).String()
	for _, listed := range b.read(ctx, whole, narrow) {
		var e corev1.Event
		if name, _, _ := unstructured.NestedString(listed.Object, "involvedObject", "name"); name != about.GetName() ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(listed.Object, &e) != nil {
			continue
		}
		if of := e.InvolvedObject; of.Kind != about.GetKind() || of.UID != "" && of.UID != about.GetUID() {
			continue
		}
		if w := warningOf(e); latest == nil || !w.Time.Before(latest.Time) {
			latest = w
		}
	}
	return latest
}

func warningOf(e corev1.Event) *api.Warning {
	w := &api.Warning{Reason: e.Reason, Message: e.Message, Count: int64(e.Count)}
	var observed time.Time
	if e.Series != nil {
		observed, w.Count = e.Series.LastObservedTime.Time, int64(e.Series.Count)
	}
	w.Time = cmp.Or(observed, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
	return w
}

// read uses the narrow query for the first few requests. After that it lists the whole namespace, unless that fills a page.
func (b *Below) read(ctx context.Context, whole, narrow belowQuery) []*unstructured.Unstructured {
	query := whole
	if b.requests.Load() < narrowLists {
		query = narrow
	}
	list := b.list(ctx, query)
	if len(list.objects) == belowPageSize && query != narrow {
		list = b.list(ctx, narrow)
	}
	switch resource := whole.in.Resource.GroupResource(); {
	case errors.Is(list.err, errTooManyRequests):
		b.unchecked.Add(errTooManyRequests.Error())
	case fault.LacksRight(list.err):
		b.forbidden.Add(resource.String())
	case list.err != nil:
		b.unchecked.Add(fmt.Sprintf("the %s owned by unready children: %s", resource, fault.Describe(list.err)))
	case len(list.objects) == belowPageSize:
		b.unchecked.Add(fmt.Sprintf("all but the first %d %s owned by a child", belowPageSize, resource))
	}
	return list.objects
}

func (b *Below) list(ctx context.Context, q belowQuery) belowList {
	list, _ := b.lists.Get(q, func() (list belowList, _ error) {
		if b.requests.Add(1) > maxBelowRequests {
			return belowList{err: errTooManyRequests}, nil
		}
		list.objects, list.err = b.client.Sample(ctx, q.in, q.byLabel, q.byField, belowPageSize)
		for _, live := range list.objects { // most will never be shown, so drop their largest fields
			for _, bulk := range []field.Path{object.MetadataPath("managedFields"), object.MetadataPath("annotations"), field.Keys("spec", "template"), field.Keys("spec", "containers")} {
				live.Object = bulk.Without(live.Object)
			}
		}
		return list, nil
	})
	return list
}
