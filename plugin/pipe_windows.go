package plugin

import (
	"errors"
	"io"

	"golang.org/x/sys/windows"
)

func isClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

// onReaderGone does nothing, because on Windows only a write can detect a closed pipe.
func onReaderGone(io.Writer, func()) (cancel func()) { return func() {} }
