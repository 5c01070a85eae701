// Command rgd-sandbox runs a throwaway Kubernetes cluster on loopback, in which
// to try the kubectl-rgd that lies beside it. It never reads the user's kubeconfig.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

const usage = `Usage: rgd-sandbox COMMAND

  up        keep a cluster up until Ctrl-C, and print how to use it
  demo      show kubectl rgd at work on examples/webapp; run it in the checkout
  picture   record the demo as docs/demo.svg
  install   install the control plane's programs, and print their folder
`

var commands = map[string]func(context.Context, io.Writer) error{
	"up":      inSandbox(up),
	"demo":    inSandbox(demo),
	"picture": inSandbox(picture),
	"install": install,
}

func main() {
	if len(os.Args) != 2 || commands[os.Args[1]] == nil {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands[os.Args[1]](ctx, os.Stdout)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rgd-sandbox:", err)
		os.Exit(1)
	}
}

func install(ctx context.Context, out io.Writer) error {
	dir, err := cluster.Binaries(ctx, cluster.Options{ControllerManager: true})
	if err == nil {
		fmt.Fprintln(out, dir)
	}
	return err
}
