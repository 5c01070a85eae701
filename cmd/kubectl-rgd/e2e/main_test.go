//go:build unix

// Package e2e tests the built binary where a script cannot: with a proxy, a
// webhook, the audit log or signals. A test starts from [harness.NewSandbox].
package e2e

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
