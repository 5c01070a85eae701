// Command kubectl-rgd is the kubectl plugin that runs kro's instance reconciler
// in the foreground.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has

	"github.com/kubectl-rgd/kubectl-rgd/plugin"
)

// exitAborted is what a shell reports for a program that Ctrl-C ended.
const exitAborted = 130

// The ballast counts as heap and is never touched: it takes no memory, and gives a small heap room.
const ballastSize = 64 << 20

// gcPercents says how far the heap of a command may grow between two collections, if that heap is mostly caches.
var gcPercents = map[string]int{"watch": 25, "reconcile": 25, "rollout": 40, "delete": 40, "status": 40, "tree": 40, "diff": 40}

func main() {
	var ballast []byte
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, ballastSize)
		if i := slices.IndexFunc(os.Args, func(arg string) bool { return gcPercents[arg] > 0 }); i >= 0 {
			debug.SetGCPercent(gcPercents[os.Args[i]])
		}
	}
	// A closed pipe becomes a failed write instead of a kill in the middle of a pass.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		<-signals
		os.Exit(exitAborted)
	}()
	// A terminal that closes sends this more than once, and a run may have instances to hand back.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}

	code := plugin.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
