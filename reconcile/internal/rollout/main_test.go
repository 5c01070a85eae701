//go:build !noserver

package rollout_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
