package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// A Peer is a build of kro that the environment may provide.
type Peer struct {
	// Release is its --kro-version, and Stamps says that it hashes inventories and annotates children.
	Release string
	Stamps  bool

	// variables is the stem of the two that lead to it.
	variables string
}

// The peers.
var (
	OlderKro = Peer{Release: "0.9", variables: "KRO"}
	NextKro  = Peer{Release: "0.10", variables: "KRO_NEXT", Stamps: true}
)

func (p Peer) binary() string { return os.Getenv(p.variables + "_BIN") }
func (p Peer) crds() string   { return os.Getenv(p.variables + "_CRDS") }

// IsAvailable reports whether the environment has it.
func (p Peer) IsAvailable() bool { return p.binary() != "" && p.crds() != "" }

// Require skips the test unless it is available.
func (p Peer) Require(t *testing.T) {
	t.Helper()
	if !p.IsAvailable() {
		t.Skipf("set %s_BIN to a controller of kro %s and %[1]s_CRDS to the folder of its CRDs", p.variables, p.Release)
	}
}

// Install applies its CRDs.
func (p Peer) Install(s *Sandbox) {
	crds, err := filepath.Glob(filepath.Join(p.crds(), "*.yaml"))
	Check(s.T, err)
	for _, path := range crds {
		text, err := os.ReadFile(path)
		Check(s.T, err)
		s.Apply(string(text))
	}
}

// Start runs its controller as the sandbox's user, with no port open.
func (p Peer) Start(s *Sandbox, flags ...string) *Process {
	return StartProcess(s.T, s.Program(p.binary(), append([]string{
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--instance-requeue-interval=500ms", "--rgd-progress-requeue-delay=500ms",
	}, flags...)...))
}
