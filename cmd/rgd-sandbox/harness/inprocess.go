package harness

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/plugin"
)

// startInProcess runs a command line in a goroutine. That spares the start of a process, which
// under the race detector costs more than most commands do.
//
// The goroutine has neither a working folder nor an environment of its own, so it gets absolute
// paths and --kubeconfig. Both are taken out of its output again.
func (s *Sandbox) startInProcess(args []string) *Process {
	argv := []string{pluginName}
	for i, arg := range args {
		arg = s.Expand(arg)
		if isFile := i > 0 && (args[i-1] == "-f" || args[i-1] == "--from"); isFile && arg != "-" && !filepath.IsAbs(arg) {
			arg = filepath.Join(s.Dir, arg)
		}
		argv = append(argv, arg)
	}
	asTyped := strings.NewReplacer(s.Dir+string(filepath.Separator), "", " --kubeconfig "+s.Kubeconfig, "")
	ctx, interrupt := context.WithCancel(context.Background())
	p := newProcess(s.T, asTyped.Replace(strings.Join(argv, " ")))
	p.interrupt = interrupt
	go func() {
		defer close(p.Exited)
		p.code = plugin.Run(ctx, slices.Insert(argv, 2, "--kubeconfig", s.Kubeconfig), genericiooptions.IOStreams{
			In: strings.NewReader(s.stdin), Out: replacingWriter{p.stdout, asTyped}, ErrOut: replacingWriter{p.stderr, asTyped},
		})
	}()
	p.stopAtCleanup(func() Result {
		interrupt()
		return p.Wait()
	})
	return p
}

// A replacingWriter relies on the plugin, which writes whole lines.
type replacingWriter struct {
	to       io.Writer
	replacer *strings.Replacer
}

func (w replacingWriter) Write(data []byte) (int, error) {
	_, err := io.WriteString(w.to, w.replacer.Replace(string(data)))
	return len(data), err
}
