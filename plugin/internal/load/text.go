package load

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 in which every line ends with a line feed.
func decodeText(f file) (string, *reconcile.Diagnostic) {
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	valid, err := io.ReadAll(transform.NewReader(bytes.NewReader(f.data), decoder))
	// UTF-16 without a mark passes for UTF-8 with many NULs.
	text, _, hasNUL := strings.Cut(toLineFeeds.Replace(string(valid)), "\x00")
	if err != nil || hasNUL {
		return "", mistake(positionIn(f.name, text, len(text)), "this is not UTF-8 text",
			"Save the file as UTF-8, or as UTF-16 with a byte order mark.")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, nil
}
