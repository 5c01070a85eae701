//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// linger lets a disturbance last.
func (s *storm) linger() { time.Sleep(time.Duration(50+s.IntN(250)) * time.Millisecond) }

// stir gives the reconciler work to do during a disturbance.
func (s *storm) stir() {
	for range 1 + s.IntN(2) {
		s.change()
	}
	s.linger()
}

// misroute answers a few requests with a plain 404. Like the other counted
// troubles, it runs on into later steps until it is spent or calmed.
func (s *storm) misroute() {
	if s.oneIn(4) {
		s.kill() // the next process meets it in discovery
	}
	paths := regexp.MustCompile(s.pick(`.`, `.`, `/kits`, `/(configmaps|secrets|serviceaccounts)`, `^/(api(/v1)?|apis(/[^/]+){0,2})$`))
	count, cut := 1+s.IntN(4), s.oneIn(3)
	s.up()
	s.log("misroute %d requests for %#q; cut the watches: %t", count, paths, cut)
	g := s.running.gateway
	g.add(stormTrouble{
		count:   count,
		matches: func(x cluster.Exchange) bool { return paths.MatchString(x.URL.Path) },
		answer:  func(x cluster.Exchange) { g.misrouted.Store(true); x.Misroute() },
	})
	if cut {
		g.cutWatches()
	}
	s.stir()
}

// lag holds back some watches, and lets them catch up one after the other.
func (s *storm) lag() {
	s.up()
	g := s.running.gateway
	resources := strings.Fields(s.pick("kits", "configmaps", "secrets serviceaccounts", "kits configmaps", "configmaps secrets kits"))
	s.log("delay the watches of %s", resources)
	for _, resource := range resources {
		g.hold(resource)
	}
	for _, resource := range resources {
		s.stir()
		s.log("let %s catch up", resource)
		g.release(resource)
	}
}

// anyFailure returns an answer that leaves open whether the server acted.
func (s *storm) anyFailure() (name string, fail func(cluster.Exchange)) {
	if s.oneIn(2) {
		return "a 504", func(x cluster.Exchange) { x.Refuse(http.StatusGatewayTimeout, "upstream request timeout") }
	}
	return "a broken connection", func(cluster.Exchange) { panic(http.ErrAbortHandler) }
}

// dropReplies lets the server act on a few writes, and tells the client that they failed.
func (s *storm) dropReplies() {
	s.up()
	g, skip, count := s.running.gateway, s.IntN(4), 1+s.IntN(3)
	failure, fail := s.anyFailure()
	s.log("after %d writes, give %d %s", skip, count, failure)
	g.add(stormTrouble{matches: isKitWrite, skip: skip, count: count, answer: func(x cluster.Exchange) {
		g.serve(x)
		fail(x)
	}})
	s.stir()
}

// quoteSecrets plays a webhook that quotes a Kit's password, in a warning or a denial.
func (s *storm) quoteSecrets() {
	s.up()
	g, skip, count, encoded := s.running.gateway, s.IntN(3), 1+s.IntN(3), s.oneIn(3)
	how := s.pick("warn of writes", "deny writes", "deny deletes")
	s.log("%s: %d after %d", how, count, skip)
	g.add(stormTrouble{
		skip: skip, count: count,
		matches: func(x cluster.Exchange) bool {
			return isKitWrite(x) && (how != "deny deletes" || x.Method == http.MethodDelete)
		},
		answer: func(x cluster.Exchange) {
			password := stormPassword(kitOf(x))
			if encoded {
				password = base64.StdEncoding.EncodeToString([]byte(password))
			}
			if how == "warn of writes" {
				x.Client.Header().Add("Warning", fmt.Sprintf(`299 - "the password %s is weak"`, password))
				g.serve(x)()
			} else {
				x.Refuse(http.StatusForbidden, fmt.Sprintf(`admission webhook "audit.example.com" denied the request: the password %s is weak`, password))
			}
		},
	})
	s.stir()
}

// createLate fails a create, and lets it land when its Kit has moved on. Only the
// sender can then know of the child, so that must have no Lease to lose.
func (s *storm) createLate() {
	kit := s.anyKit()
	s.useElection(false)
	s.catchUp(kit)
	child := s.pick(s.childrenOf(kit)...)
	ref, late := s.Ref(child), make(chan cluster.Exchange, 1)
	failure, fail := s.anyFailure()
	s.log("keep the next create of %s, and give it %s", child, failure)
	s.running.gateway.add(stormTrouble{
		count: 1,
		matches: func(x cluster.Exchange) bool {
			return x.Method == http.MethodPatch && x.Targets("/"+strings.ToLower(ref.Kind)+"s/"+ref.Name)
		},
		answer: func(x cluster.Exchange) {
			late <- x.OutlivingClient()
			fail(x)
		},
	})
	s.deleteChild(child)
	s.awaitTrue("the create of "+child, func() bool { return len(late) > 0 })

	switch s.IntN(4) {
	case 0:
		s.linger()
	case 1:
		s.catchUp(kit)
	default:
		s.deleteKit(kit)
		s.awaitTeardown(kit)
	}
	s.log("the create of %s lands", child)
	(<-late).Serve()
}

// recreateUnderfoot re-creates a Kit that the reconciler serves, and may learn of late.
func (s *storm) recreateUnderfoot() {
	kit := s.anyKit()
	s.catchUp(kit)
	if s.oneIn(2) {
		s.log("delay the watch of kits")
		s.running.gateway.hold("kits")
	}
	s.recreate(kit, s.specs[kit])
	s.damage(kit)
	s.linger()
	s.settle()
}
