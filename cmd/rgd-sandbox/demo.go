package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

const (
	example = "examples/webapp"
	// demoTimeout ends a demo in which an awaited row never comes.
	demoTimeout = 2 * time.Minute
	// readingPause gives someone at a terminal the time to follow.
	readingPause   = 2 * time.Second
	closingCaption = "Ctrl-C ends it."
)

// A scene is something done to the cluster, and the rows that it brings about.
type scene struct {
	caption string
	kubectl []string
	rows    []string
}

var opening = []string{`Create +Deployment/shop`, `Wait +Deployment/shop`, `shop +Ready`}

var scenes = []scene{
	{
		"Someone scales the Deployment by hand.",
		[]string{"scale", "deployment/shop", "--replicas=5"},
		[]string{`Requeue`, `Drift +Deployment/shop`, `Repair +Deployment/shop`},
	},
	{
		"Someone deletes the ConfigMap.",
		[]string{"delete", "configmap/shop-settings", "--wait=false"},
		[]string{`Drift +ConfigMap/shop-settings`, `Repair +ConfigMap/shop-settings`},
	},
	{
		"The instance asks for a third replica and an Ingress.",
		[]string{"patch", "webapp/shop", "--type=merge", "-p", `{"spec":{"replicas":3,"ingress":{"enabled":true}}}`},
		[]string{`Update +Deployment/shop`, `Create +Ingress/shop`},
	},
}

func demo(ctx context.Context, s *sandbox) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	if err := s.showReconcile(ctx); err != nil {
		return err
	}
	return s.showDiff(ctx)
}

func (s *sandbox) showReconcile(ctx context.Context) error {
	s.caption("Run the graph and its instance from files. Nothing of kro is installed.")
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cmd := s.kubectl(ctx, "rgd", "reconcile", "-f", example)
	if s.recording {
		cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR=")
	}
	pipe, output, err := s.openOutput()
	if err != nil {
		return err
	}
	defer pipe.Close()
	cmd.Stdout = output
	if err := errors.Join(cmd.Start(), output.Close()); err != nil {
		return err
	}
	table := followTable(pipe, s.out)
	if err = s.play(ctx, table); err == nil {
		s.caption(closingCaption)
	}
	interrupt()
	table.awaitEnd()
	if waitErr := cmd.Wait(); !cmd.ProcessState.Success() {
		return errors.Join(err, fmt.Errorf("kubectl rgd reconcile: %w", waitErr))
	}
	return err
}

// openOutput returns the two ends of a terminal as wide as the picture or the user's, or else of a pipe.
func (s *sandbox) openOutput() (read, write *os.File, err error) {
	if !s.recording && !s.atTerminal() {
		return os.Pipe()
	}
	if read, write, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	if s.recording {
		return read, write, pty.Setsize(write, &pty.Winsize{Cols: pictureColumns})
	}
	return read, write, pty.InheritSize(s.out.(*os.File), write)
}

func (s *sandbox) play(ctx context.Context, table table) error {
	if err := table.await(opening); err != nil {
		return err
	}
	for _, scene := range scenes {
		s.caption(scene.caption)
		cmd := s.kubectl(ctx, scene.kubectl...)
		cmd.Stdout = nil // it would land among the rows
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("kubectl %s: %w", scene.kubectl[0], err)
		}
		if err := table.await(scene.rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *sandbox) showDiff(ctx context.Context) error {
	s.caption("With nothing running, an edit stays. diff says what reconcile would do about it.")
	if err := s.kubectl(ctx, "set", "image", "deployment/shop", "web=nginx:hotfix").Run(); err != nil {
		return fmt.Errorf("kubectl set image: %w", err)
	}
	diff := s.kubectl(ctx, "rgd", "diff", "-f", example+"/rgd.yaml")
	if err := diff.Run(); diff.ProcessState.ExitCode() != 1 {
		return errors.Join(errors.New("kubectl rgd diff did not report a change"), err)
	}
	s.caption("That is all. `make sandbox` keeps such a cluster up for you to try things in.")
	return nil
}

func (s *sandbox) caption(text string) {
	if s.recording || s.atTerminal() {
		time.Sleep(readingPause)
	}
	fmt.Fprintf(s.out, "\n# %s\n", text)
}

func (s *sandbox) atTerminal() bool {
	file, ok := s.out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// kubectl shows a command line and prepares it. The end of the context is its Ctrl-C.
func (s *sandbox) kubectl(ctx context.Context, args ...string) *exec.Cmd {
	line := "$ kubectl"
	for _, arg := range args {
		line += " " + quote(arg)
	}
	fmt.Fprintln(s.out, line)

	cmd := exec.CommandContext(ctx, filepath.Join(s.BinDir, "kubectl"), args...)
	// Variables such as KUBERNETES_MASTER, and a kuberc file, could lead it elsewhere.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KUBE") })
	cmd.Env = append(append(cmd.Env, s.environment()...), "KUBERC=off", "PATH="+s.path())
	cmd.Stdout, cmd.Stderr = s.out, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 15 * time.Second
	return cmd
}

// A table delivers the rows that reconcile prints, without their colours.
type table <-chan string

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// followTable shows each row as it comes.
func followTable(from io.Reader, show io.Writer) table {
	const backlog = 1000
	rows := make(chan string, backlog)
	go func() {
		defer close(rows)
		for lines := bufio.NewScanner(from); lines.Scan(); {
			fmt.Fprintln(show, lines.Text())
			rows <- colourCode.ReplaceAllString(lines.Text(), "")
		}
	}()
	return rows
}

// await returns once each pattern has matched a row, in any order.
func (t table) await(patterns []string) error {
	missing := slices.Clone(patterns)
	for row := range t {
		missing = slices.DeleteFunc(missing, func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(row) })
		if len(missing) == 0 {
			return nil
		}
	}
	return fmt.Errorf("kubectl rgd reconcile printed no row like %q", missing)
}

func (t table) awaitEnd() {
	for open := true; open; {
		_, open = <-t
	}
}
