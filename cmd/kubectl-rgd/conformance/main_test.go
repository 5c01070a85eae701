// Package conformance compares the plugin with what kro does: with recordings of it, and with a real
// controller where one is given. It also checks that plans and GraphTests come true on a real server.
package conformance

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
