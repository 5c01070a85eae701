//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var loanSeeds = flag.Int("loan-seeds", 4, "how many random loans to play beside each kro")

func TestRandomLoansBesideAStandIn(t *testing.T) {
	t.Parallel()
	playLoans(t, harness.StandInHost, func(s *harness.Sandbox, seed int) {
		peer := harness.Peers[seed%len(harness.Peers)]
		s.Apply(shelfGraph + "---" + shopGraph)
		peer.StandIn(s, "$NS-shelf", "Shelf")
		peer.StandIn(s, "$NS-shop", "Shop", "ConfigMap", "Deployment", "Shelf")
	})
}

func TestRandomLoansBesideKro(t *testing.T) {
	t.Parallel()
	for _, peer := range harness.Peers {
		t.Run(peer.Version, func(t *testing.T) {
			peer.Require(t)
			playLoans(t, peer.Host, func(s *harness.Sandbox, _ int) {
				s.Apply(shelfGraph)
				s.AwaitField("ResourceGraphDefinition/$NS-shelf", ".status.state", "Active") // kro backs off from a graph whose kinds it cannot find
				s.Apply(shopGraph)
			})
		})
	}
}

// shelfGraph is nested in shopGraph.
const shelfGraph = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-shelf}
spec:
  schema: {apiVersion: v1alpha1, group: $NS.example.com, kind: Shelf, spec: {text: string, boxes: "[]string"}}
  resources:
    - id: boxes
      forEach: [{box: "${schema.spec.boxes}"}]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "box-${box}"}, data: {text: "${schema.spec.text}"}}
`

const shopGraph = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-shop}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Shop
    spec: {password: string}
    status: {address: "${door.metadata.name}"}
  resources:
    - id: login
      template: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: ana, password: "${schema.spec.password}"}}
    - id: web
      readyWhen: ["${web.?status.updatedReplicas.orValue(0) == web.?status.replicas.orValue(1)}"]
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          strategy: {type: Recreate}
          selector: {matchLabels: {app: web}}
          template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1", env: [{name: MODE, value: plain}]}]}}
    - id: door
      template: {apiVersion: v1, kind: Service, metadata: {name: "${web.metadata.name}"}, spec: {clusterIP: None, ports: [{name: http, port: 80}]}}
    - id: pages
      forEach: [{page: "${['one', 'two']}"}]
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "page-${page}"}, data: {hint: "${schema.spec.password}"}}
    - id: shelf
      template: {apiVersion: $NS.example.com/v1alpha1, kind: Shelf, metadata: {name: shelf}, spec: {text: plain, boxes: [red, blue]}}
`

const shopInstance = `{apiVersion: $NS.example.com/v1alpha1, kind: Shop, metadata: {name: a}, spec: {password: ` + harness.Marker + `}}`

// draftEdits each replace a text of shopGraph. An edit whose text is gone does nothing.
var draftEdits = [][2]string{
	{"user: ana, ", `user: ana, token: "x${schema.spec.password}", `},
	{"user: ana, ", ""},
	{`password: "${schema.spec.password}"}}`, "password: none}}"},
	{"          strategy: {type: Recreate}\n", ""},
	{"web:1", "web:2"},
	{"web:1", "web:bad"},
	{"value: plain", "valueFrom: {secretKeyRef: {name: login, key: password}}"},
	{"port: 80", "port: 8080"},
	{"['one', 'two']", "['one', 'two', 'three']"},
	{"['one', 'two']", "['two']"},
	{`hint: "${schema.spec.password}"`, "hint: none"},
	{"text: plain", `text: "${schema.spec.password}"`},
	{"[red, blue]", "[red, blue, green]"},
	{"[red, blue]", "[red]"},
	{`address: "${door.metadata.name}"`, `address: "${login.metadata.name}"`},
	{"  resources:\n", "  resources:\n    - {id: robot, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}}\n"},
	{"  resources:\n", "  resources:\n    - {id: spare, template: {apiVersion: v1, kind: Secret, metadata: {name: spare}, stringData: {key: \"${schema.spec.password}\"}}}\n"},
}

// loansPerCluster bounds the memory of the API server, which keeps two CRDs for each loan.
const loansPerCluster = 25

func playLoans(t *testing.T, host func(testing.TB) *harness.Cluster, serve func(s *harness.Sandbox, seed int)) {
	for first := 0; first < *loanSeeds; first += loansPerCluster {
		t.Run(fmt.Sprint("from ", first), func(t *testing.T) {
			c := host(t)
			for seed := first; seed < min(first+loansPerCluster, *loanSeeds); seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					s := c.Sandbox(t)
					serve(s, seed)
					s.ControlDeployments()
					s.Apply(shopInstance)
					s.AwaitField("Shelf/shelf", readyStatus, "True")
					s.AwaitField("Shop/a", readyStatus, "True")
					playLoan(s, rand.New(rand.NewPCG(uint64(seed), 25)))
				})
			}
		})
	}
}

// playLoan tries a random draft, with a fault at a random request and a GitOps sync, and then requires the cluster to be as before.
func playLoan(s *harness.Sandbox, random *rand.Rand) {
	draft := shopGraph
	for _, edit := range draftEdits {
		if random.IntN(3) == 0 {
			draft = strings.Replace(draft, edit[0], edit[1], 1)
		}
	}
	s.Write("draft.yaml", draft)
	loan := &trial{Sandbox: s, subject: harness.Subject{}.With(harness.ParseObjects(s.T, s.Expand(shelfGraph+"---"+draft)))}
	loan.before = s.Snapshot(loan.subject)

	wantsReplace := random.IntN(4) == 0
	runWithFault(s, random, "reconcile", "$NS-shop/a", "-f", "draft.yaml", "--borrow", "--keep", "--once", "--timeout=60s")
	// A fault at the first write prevents the loan. A replace would then only test kro, and 0.9 does not notice that its marks are gone.
	suspended := s.Field("Shop/a", suspension)
	isReplaced := wantsReplace && suspended != ""
	if isReplaced {
		replaceAsKubectl(s, "Shop/a", shopInstance)
	} else {
		syncAsFlux(s, "Shop/a", shopInstance)
		s.WantField("Shop/a", suspension, suspended)
	}
	if handBack := []string{"reconcile", "$NS-shop/a", "--hand-back"}; runWithFault(s, random, handBack...).Code != 0 {
		s.Exits(0, handBack...).KeepsSecrets()
	}
	s.T.Logf("replaced: %t; the draft:%s", isReplaced, draft)
	loan.awaitAsBefore()
}

// runWithFault runs a command that is killed, gets some 503s or loses an answer, at one of its requests from the first write on.
func runWithFault(s *harness.Sandbox, random *rand.Rand, args ...string) harness.Result {
	fault, at := random.IntN(3), int32(1+random.IntN(16))
	s.T.Logf("the fault %d at request %d of %v", fault, at, args)
	var requests atomic.Int32
	var inFlight sync.RWMutex
	due := make(chan struct{})
	p := s.Binary().Intercepted(func(x cluster.Exchange) {
		inFlight.RLock()
		defer inFlight.RUnlock()
		var n int32
		if requests.Load() > 0 || x.IsWrite() && !x.Targets("/selfsubjectreviews") {
			n = requests.Add(1)
		}
		switch {
		case fault == 0 && n == at:
			x.OutlivingClient().Serve()
			close(due)
			<-x.Context().Done()
		case fault == 1 && n >= at && n < at+3:
			x.Refuse(http.StatusServiceUnavailable, "the server is restarting")
		case fault == 2 && n == at:
			x.OutlivingClient().Serve()
			x.Refuse(http.StatusGatewayTimeout, "no answer")
		default:
			x.OutlivingClient().Serve()()
		}
	}).Start(args...)
	end := p.Wait
	select {
	case <-due:
		end = p.Kill
	case <-p.Exited:
	}
	r := end().KeepsSecrets()
	inFlight.Lock() // a request that lands after its sender was killed must not land after the next command
	defer inFlight.Unlock()
	s.T.Log(r)
	return r
}

// replaceAsKubectl replaces an object as kubectl does, and tries again when kro has written to it in the meantime.
func replaceAsKubectl(s *harness.Sandbox, name, manifest string) {
	client, desired := s.Cluster.ClientFor(s.T, s.Ref(name)), harness.ParseObjects(s.T, s.Expand(manifest))[0]
	harness.Check(s.T, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		desired.SetResourceVersion(s.Get(name).GetResourceVersion())
		_, err := client.Update(s.T.Context(), desired, metav1.UpdateOptions{FieldManager: "kubectl-replace"})
		return err
	}))
}

// syncAsFlux applies an object as Flux does, which first takes over the fields of every manager whose name begins with kubectl.
func syncAsFlux(s *harness.Sandbox, name, manifest string) {
	const flux = "kustomize-controller"
	client, desired := s.Cluster.ClientFor(s.T, s.Ref(name)), harness.ParseObjects(s.T, s.Expand(manifest))[0]
	harness.Eventually(s.T, func() error {
		live := s.Get(name)
		entries := live.GetManagedFields()
		i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "kubectl") })
		if i < 0 {
			return nil
		}
		entries[i].Manager, entries[i].Operation = flux, metav1.ManagedFieldsOperationApply
		live.SetManagedFields(entries)
		_, err := client.Update(s.T.Context(), live, metav1.UpdateOptions{FieldManager: flux})
		return err
	})
	_, err := client.Apply(s.T.Context(), desired.GetName(), desired, metav1.ApplyOptions{FieldManager: flux, Force: true})
	harness.Check(s.T, err)
}
