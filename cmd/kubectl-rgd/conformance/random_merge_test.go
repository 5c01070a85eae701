package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var mergeSeeds = flag.Int("merge-seeds", 3, "how many random repositories the merge tests try")

const mergesPerSeed = 5

func TestRandomMergesComeTrue(t *testing.T) {
	t.Parallel()
	playMerges(t, func(t *testing.T) *merges {
		return &merges{Sandbox: harness.RGDCluster(t).Sandbox(t), by: api.ActorReconcile}
	})
}

func TestRandomMergesBesideKro(t *testing.T) {
	t.Parallel()
	for _, peer := range harness.Peers {
		t.Run("kro "+peer.Version, func(t *testing.T) {
			peer.Require(t)
			cluster := harness.UnauditedCluster(t)
			admin := cluster.Sandbox(t)
			peer.Install(admin)
			peer.Start(admin.As(harness.KroUser, "system:masters"), "--dynamic-controller-concurrent-reconciles=8", "--resource-graph-definition-concurrent-reconciles=4")
			playMerges(t, func(t *testing.T) *merges {
				return &merges{Sandbox: cluster.Sandbox(t), by: api.ActorKro, prunesLate: peer == harness.NextKro}
			})
		})
	}
}

func playMerges(t *testing.T, open func(*testing.T) *merges) {
	for seed := range *mergeSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := open(t)
			m.repository, m.serverSide = newRepository(seed), seed%2 == 1
			m.ControlDeployments()
			defer m.cleanUp()
			m.commit()
			m.sync()
			for step := range mergesPerSeed {
				// A definition is removed on its own: whether kro would see other changes before it stops serving is a race.
				if m.repository.withoutApp = step == mergesPerSeed-1 && seed%7 == 2; !m.repository.withoutApp {
					for range 1 + m.repository.random.IntN(5) {
						m.repository.edit()
					}
				}
				m.tryMerge()
			}
		})
	}
}

// merges plays a pruning GitOps tool for a repository, and holds each plan to what a reconciler then does.
type merges struct {
	*harness.Sandbox
	by         api.Actor
	serverSide bool
	// prunesLate is set for the build that stands for kro 0.10. Unlike that release, it prunes nothing while any node waits.
	prunesLate bool
	repository *repository
	// base and head hold the files of the last two commits, which are also in folders of those names.
	base, head map[string]string
	subject    harness.Subject
	last       harness.Snapshot
	wakes      int
	// blockers holds what the last plan says must be deleted by hand, or else kro's teardown will not end.
	blockers []api.ObjectRef
}

func (m *merges) commit() {
	m.base, m.head = m.head, m.repository.files()
	for folder, files := range map[string]map[string]string{"base": m.base, "head": m.head} {
		harness.Check(m.T, os.RemoveAll(filepath.Join(m.Dir, folder)))
		for name, text := range files {
			m.Write(filepath.Join(folder, name), "---\n"+text)
		}
	}
	m.subject = m.subject.With(harness.ParseObjects(m.T, m.Expand(m.head["0-cache.yaml"]+"---\n"+m.head["1-app.yaml"])))
}

func (m *merges) tryMerge() {
	m.commit()
	args := []string{"diff", "$NS-app", "$NS-cache", "--from", "base", "--live", "-f", "head", "--by", string(m.by), "--kro-user", harness.KroUser, "--kro-group", "system:masters"}
	diff, gate := m.Run(append(args, "-o", "json", "--show-secrets")...), m.Run(append(args, "--gate")...)
	if diff.Code == 2 || gate.Code == 2 {
		m.T.Fatalf("%s\n%s", diff, gate)
	}
	before, text := m.last, m.Run(args...).Stdout
	plan := harness.PlanOf(diff)
	m.blockers = teardownBlockers(plan)
	m.sync()
	harm := harmBetween(before, m.last)
	open := m.leaveOpen(&plan)
	err := harness.VerifyMerge(plan, without(before, open), without(m.last, open))
	if err == nil && gate.Code == 0 && harm != "" {
		err = fmt.Errorf("the gate passed, but %s", harm)
	}
	if err != nil {
		m.T.Fatalf("the plan was not true:\n%v\n%s\n%s", err, m.describeChange(), text)
	}
	summary := harness.PlanOf(diff).Summary
	m.T.Logf("merge: create=%d update=%d delete=%d fail=%d unknown=%d open=%d gate=%d harm=%t", summary.Create, summary.Update, summary.Delete, summary.Fail, summary.Unknown, len(open), gate.Code, harm != "")
}

func teardownBlockers(plan api.Plan) (blockers []api.ObjectRef) {
	for _, o := range plan.Entries() {
		if o.Action == api.ActionFail && strings.Contains(o.Message, "waits for it forever") {
			blockers = append(blockers, o.Object)
		}
	}
	return blockers
}

// leaveOpen takes out of a plan the instances whose outcome it says depends on the order of the applies or on a delete by hand, and returns their names.
func (m *merges) leaveOpen(plan *api.Plan) (names []string) {
	for _, p := range plan.Instances {
		_, name := path.Split(p.Instance)
		if slices.ContainsFunc(p.Objects, func(o api.ObjectPlan) bool {
			return o.Action == api.ActionUnknown && o.Object.Name != "" || slices.Contains(m.blockers, o.Object)
		}) {
			names = append(names, name)
		}
		if is := m.last.Instances[p.Kind+"/"+p.Instance]; m.prunesLate && is != nil && harness.VerdictOf(is) == api.StateWaiting {
			for i := range p.Objects {
				if p.Objects[i].Action == api.ActionDelete {
					p.Objects[i].HeldBy = "a waiting node"
				}
			}
		}
	}
	plan.Instances = slices.DeleteFunc(plan.Instances, func(p api.InstancePlan) bool { return belongsTo(path.Base(p.Instance), names) })
	return names
}

// belongsTo reports whether an instance is one of those named, or is nested in one.
func belongsTo(instance string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return instance == name || strings.HasPrefix(instance, name+"-") })
}

func without(s harness.Snapshot, instances []string) harness.Snapshot {
	s.Instances, s.Children = maps.Clone(s.Instances), maps.Clone(s.Children)
	maps.DeleteFunc(s.Instances, func(_ string, o *harness.Object) bool { return belongsTo(o.GetName(), instances) })
	maps.DeleteFunc(s.Children, func(_ string, o *harness.Object) bool {
		return belongsTo(o.GetLabels()["kro.run/instance-name"], instances)
	})
	return s
}

// harmBetween names an object that was deleted or an instance that is no longer ready, or returns "".
func harmBetween(before, after harness.Snapshot) string {
	now := after.All()
	for key, was := range before.All() {
		switch is := now[key]; {
		case is == nil || is.GetUID() != was.GetUID():
			return key + " was deleted"
		case before.Instances[key] != nil && harness.VerdictOf(was) == api.StateReady && harness.VerdictOf(is) != api.StateReady:
			return key + " is no longer ready"
		}
	}
	return ""
}

func (m *merges) describeChange() (text string) {
	all := maps.Clone(m.base)
	maps.Copy(all, m.head)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, after := strings.Split(m.base[name], "\n"), strings.Split(m.head[name], "\n")
		for sign, lines := range [][2][]string{{before, after}, {after, before}} {
			for _, line := range harness.Filter(lines[0], func(line string) bool { return !slices.Contains(lines[1], line) }) {
				text += fmt.Sprintf("%s %c %s\n", name, "-+"[sign], strings.TrimSpace(line))
			}
		}
	}
	return text
}

// sync applies the head, prunes what only the base has, and waits until the reconciler has come to rest.
func (m *merges) sync() {
	if m.base == nil { // a GitOps tool tries again until the CRDs are there
		for _, name := range []string{"0-cache.yaml", "1-app.yaml"} {
			m.apply("head/" + name)
			m.awaitDefinitions()
		}
	}
	m.apply("head")
	for name := range m.base {
		if m.head[name] == "" {
			m.Kubectl("delete", "--wait=false", "-f", "base/"+name)
		}
	}
	for _, blocker := range m.blockers {
		m.Kubectl("delete", "--ignore-not-found", blocker.Kind, blocker.Name)
	}
	m.awaitDefinitions()
	for quiet := 0; quiet < 2; {
		m.makePass()
		now := m.snapshot()
		if quiet++; len(harness.WrittenKeys(harness.Snapshot{CRDs: now.CRDs, Children: m.last.Children}, harness.Snapshot{CRDs: now.CRDs, Children: now.Children})) > 0 ||
			!maps.EqualFunc(m.last.Instances, now.Instances, func(a, b *harness.Object) bool { return harness.VerdictOf(a) == harness.VerdictOf(b) }) {
			quiet = 0
		}
		m.last = now
	}
}

func (m *merges) apply(path string) {
	if m.serverSide {
		m.Kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "-f", path)
	} else {
		m.Kubectl("apply", "-f", path)
	}
}

func (m *merges) definitions() []*harness.Object {
	return harness.Filter([]*harness.Object{m.Find("ResourceGraphDefinition/$NS-cache"), m.Find("ResourceGraphDefinition/$NS-app")}, func(rgd *harness.Object) bool { return rgd != nil })
}

func (m *merges) awaitDefinitions() {
	if m.by == api.ActorReconcile {
		m.reconcile()
		return
	}
	harness.Eventually(m.T, func() error {
		for _, rgd := range m.definitions() {
			if err := hasTakenUp(rgd); err != nil || rgd.GetDeletionTimestamp() != nil {
				return fmt.Errorf("%s is not in force: %w", rgd.GetName(), err)
			}
		}
		return nil
	})
}

func (m *merges) reconcile() {
	args := []string{"reconcile", "--once", "--force"}
	for _, rgd := range m.definitions() {
		args = append(args, rgd.GetName())
	}
	if run := m.Run(args...); run.Code == 2 {
		m.T.Fatal(run)
	}
}

// makePass lets the reconciler make a whole pass over every instance. It also plays the controller that frees unused claims.
func (m *merges) makePass() {
	if m.by == api.ActorReconcile {
		m.reconcile()
	}
	m.wakes++
	harness.Eventually(m.T, func() (pending error) {
		for _, claim := range m.Cluster.ListObjects(m.T, m.Ref("PersistentVolumeClaim"), metav1.ListOptions{}) {
			if claim.GetDeletionTimestamp() != nil {
				m.patch(&claim, `{"metadata":{"finalizers":null,"uid":"`+string(claim.GetUID())+`"}}`)
			}
		}
		for _, deployment := range m.Cluster.ListObjects(m.T, m.Ref("Deployment"), metav1.ListOptions{}) {
			if observed, _, _ := unstructured.NestedInt64(deployment.Object, "status", "observedGeneration"); observed != deployment.GetGeneration() {
				pending = fmt.Errorf("%s has not rolled out", deployment.GetName())
			}
		}
		for _, instance := range m.Snapshot(m.subject).Instances {
			wake, _, _ := unstructured.NestedInt64(instance.Object, "spec", "wake")
			switch {
			case m.by == api.ActorReconcile || m.repository.withoutApp && instance.GetKind() == "App":
			case instance.GetDeletionTimestamp() != nil:
				pending = fmt.Errorf("%s is not gone: %s", instance.GetName(), harness.JSON(instance.Object["status"]))
			case wake != int64(m.wakes):
				m.patch(instance, `{"spec":{"wake":`+strconv.Itoa(m.wakes)+`}}`)
				pending = fmt.Errorf("%s has just been woken", instance.GetName())
			case hasSeenSpec(instance) != nil:
				pending = hasSeenSpec(instance)
			}
		}
		return pending
	})
}

// patch writes as another writer than the GitOps tool, to an object that may be gone by now.
func (m *merges) patch(o *harness.Object, patch string) {
	ref := api.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace()}
	_, err := m.Cluster.ClientFor(m.T, ref).Patch(m.T.Context(), o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "waker"})
	if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsInvalid(err) {
		harness.Check(m.T, err)
	}
}

// snapshot leaves out what only the test, its stand-ins and the GitOps tool write.
func (m *merges) snapshot() harness.Snapshot {
	s := m.Snapshot(m.subject)
	maps.DeleteFunc(s.Children, func(_ string, child *harness.Object) bool { return child.GetLabels()["kro.run/node-id"] == "" })
	for _, child := range s.Children {
		delete(child.Object, "status")
	}
	for _, instance := range s.Instances {
		unstructured.RemoveNestedField(instance.Object, "spec", "wake")
		unstructured.RemoveNestedField(instance.Object, "spec", "note") // a new default, which a wake stores
		unstructured.RemoveNestedField(instance.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	}
	return s
}

// cleanUp removes the definitions, or kro would go on retrying their instances.
func (m *merges) cleanUp() {
	for _, rgd := range m.definitions() {
		m.Kubectl("delete", "--wait=false", "resourcegraphdefinition", rgd.GetName())
	}
}
