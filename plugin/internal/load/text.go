package load

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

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
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 && !spellsReplacement(f.data) {
		return "", mistake(positionIn(f.name, text, i), "this is not UTF-16 text: half of a character is missing", "")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, nil
}

// spellsReplacement tells a U+FFFD that the file holds from one that the UTF-16
// decoder, which reports no error, put in place of a broken character.
func spellsReplacement(data []byte) bool {
	return slices.ContainsFunc([]string{"\ufffd", "\xfd\xff", "\xff\xfd"}, func(spelling string) bool {
		return bytes.Contains(data, []byte(spelling))
	})
}
