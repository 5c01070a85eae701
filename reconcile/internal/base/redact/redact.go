// Package redact finds known secrets in a text, however they are quoted or encoded, and masks them.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// New returns a function that masks secret scalars in a text: verbatim, in base64, or quoted as in Go or JSON. The function calls
// find on its first use. A public string, such as an object's name, stays visible even if a secret equals it.
func New(find func() (secret []any, public []string)) func(string) string {
	matcher := sync.OnceValue(func() *masker {
		secret, public := find()
		found := map[string]bool{}
		for _, value := range secret {
			addEncodings(found, value)
		}
		for _, text := range append(public, "", field.Unknown) {
			delete(found, text)
		}
		return newMasker(found)
	})
	return func(text string) string { return matcher().mask(text) }
}

func addEncodings(found map[string]bool, value any) {
	if _, isBool := value.(bool); isBool || value == nil {
		return
	}
	texts := []string{fmt.Sprint(value)}
	if decoded, err := base64.StdEncoding.DecodeString(texts[0]); err == nil && utf8.Valid(decoded) {
		texts = append(texts, string(decoded))
	}
	for _, text := range texts {
		quoted := strconv.Quote(text)
		asJSON, _ := json.Marshal(text) // a string always encodes
		for _, spelling := range []string{text, strings.TrimSpace(text), strings.Join(strings.Fields(text), " "), base64.StdEncoding.EncodeToString([]byte(text)),
			quoted[1 : len(quoted)-1], string(asJSON[1 : len(asJSON)-1])} {
			found[spelling] = true
		}
	}
}
