package load

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// decodeText decodes UTF-8, or the encoding that a byte order mark announces. On error, it also returns the text decoded so far.
func decodeText(data []byte) (string, error) {
	text, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)))
	return string(text), err
}

func notText(at api.Position) *api.Diagnostic {
	return errorAt(at, "this is not UTF-8 text", "Save the file as UTF-8, or as UTF-16 with a byte order mark.")
}
