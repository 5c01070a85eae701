// Package conformance holds the plugin to what kro does: to recordings of
// it, and to a real controller where one is given.
package conformance

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
