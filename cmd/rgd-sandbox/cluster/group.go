package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// janitorScript waits for its standard input to close, which the kernel sees to
// however the parent ends, and then clears up the folder and its process group.
const janitorScript = `read -r _; rm -rf "$0"; kill -s KILL 0`

// A group is a scratch folder and the processes that work in it. They have a
// process group of their own, so that Ctrl-C reaches only their parent.
type group struct {
	dir      string
	janitor  *exec.Cmd
	lifeline io.Closer

	mu        sync.Mutex
	processes []*process
	stopped   bool
}

func newGroup() (*group, error) {
	dir, err := os.MkdirTemp(scratchRoot(), "rgd-sandbox-")
	if err != nil {
		return nil, err
	}
	janitor := exec.Command("/bin/sh", "-c", janitorScript, dir)
	janitor.SysProcAttr = inGroup(0)
	lifeline, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &group{dir: dir, janitor: janitor, lifeline: lifeline}, nil
}

// start runs a server, with its output appended to a log in the folder.
func (g *group) start(binary string, args ...string) (*process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return nil, errors.New("the cluster has been stopped")
	}
	cmd := exec.Command(binary, args...)
	cmd.Dir = g.dir
	cmd.SysProcAttr = inGroup(g.janitor.Process.Pid)
	p, err := startProcess(cmd, filepath.Join(g.dir, filepath.Base(binary)+".log"))
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", binary, err)
	}
	g.processes = append(g.processes, p)
	return p, nil
}

func (g *group) stop() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return nil
	}
	g.stopped = true
	var errs []error
	for _, p := range g.processes {
		errs = append(errs, p.kill())
	}
	errs = append(errs, os.RemoveAll(g.dir))
	g.lifeline.Close()
	_ = g.janitor.Wait() // it ends by its own signal
	return errors.Join(errs...)
}
