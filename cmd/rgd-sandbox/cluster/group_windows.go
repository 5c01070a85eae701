package cluster

import (
	"os"
	"syscall"
)

// No cluster starts on Windows, which has no /bin/sh. This file only lets the tests that need none compile there.

func inGroup(int) *syscall.SysProcAttr { return nil }

func scratchRoot() string { return os.TempDir() }
