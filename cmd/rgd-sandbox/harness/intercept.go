package harness

import (
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// Intercepted returns the same sandbox, with all of the binary's requests but
// its watches going through handle.
func (s *Sandbox) Intercepted(handle func(cluster.Exchange)) *Sandbox {
	s.T.Helper()
	return s.Behind(func(x cluster.Exchange) {
		if x.IsWatch() {
			x.Forward()
		} else {
			handle(x)
		}
	})
}

// Behind is [Sandbox.Intercepted] for the watches too.
func (s *Sandbox) Behind(handle func(cluster.Exchange)) *Sandbox {
	s.T.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	Check(s.T, err)
	proxy, err := cluster.StartProxy(config, cluster.ProxyOptions{Handle: handle})
	Check(s.T, err)
	s.T.Cleanup(proxy.Close)

	file, err := clientcmd.LoadFromFile(s.Kubeconfig)
	Check(s.T, err)
	for _, entry := range file.Clusters {
		entry.Server = proxy.Config().Host
	}
	path := filepath.Join(s.T.TempDir(), "kubeconfig")
	Check(s.T, clientcmd.WriteToFile(*file, path))
	return s.withKubeconfig(path)
}

// Holding returns the same sandbox, with the requests that match held back.
// Overtake waits for one, acts, and then lets it through.
func (s *Sandbox) Holding(matches func(cluster.Exchange) bool) (held *Sandbox, overtake func(p *Process, act func())) {
	s.T.Helper()
	arrived := make(chan chan struct{})
	held = s.Intercepted(func(x cluster.Exchange) {
		if matches(x) {
			released := make(chan struct{})
			select {
			case arrived <- released:
				<-released
			case <-x.Context().Done():
			}
		}
		x.Forward()
	})
	return held, func(p *Process, act func()) {
		s.T.Helper()
		select {
		case released := <-arrived:
			defer close(released)
			act()
		case <-p.Exited:
			s.T.Fatalf("ended without the request:\n%s", p.Wait())
		case <-time.After(patience):
			s.T.Fatalf("no such request:\n%s", p.dump())
		}
	}
}

// Lagging returns the sandbox behind a proxy. From hold until release, the watches of a resource deliver nothing.
func (s *Sandbox) Lagging(resource string) (behind *Sandbox, hold func() (release func())) {
	var gate sync.RWMutex
	behind = s.Behind(func(x cluster.Exchange) {
		if x.IsWatch() && x.Targets("/"+resource) {
			x.ForwardAfter(func() { gate.RLock(); defer gate.RUnlock() })
		} else {
			x.Forward()
		}
	})
	return behind, func() func() {
		gate.Lock()
		release := sync.OnceFunc(gate.Unlock)
		s.T.Cleanup(release)
		return release
	}
}
