//go:build unix

package plugin

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func isClosedPipe(err error) bool { return errors.Is(err, unix.EPIPE) }

// onReaderGone calls gone, from another goroutine, when w is a pipe and its reader closes it. Call cancel to stop watching.
func onReaderGone(w io.Writer, gone func()) (cancel func()) {
	out, _ := w.(*os.File) // Stat fails if out is nil
	if info, err := out.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return func() {}
	}
	cancelled, canceller, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	// With no events asked for, poll reports only errors and hang-ups.
	fds := []unix.PollFd{{Fd: int32(out.Fd())}, {Fd: int32(cancelled.Fd()), Events: unix.POLLIN}}
	go func() {
		defer func() { _ = cancelled.Close() }()
		for {
			if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			gone()
		}
	}()
	return func() { _ = canceller.Close() }
}
