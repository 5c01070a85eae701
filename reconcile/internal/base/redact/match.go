package redact

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A secret shorter than shortSecret is masked only as a whole word, because it can occur by chance inside other words.
const shortSecret = 6

// A masker masks many secrets in one pass over a text, even if they repeat or overlap. It matches long secrets by a rolling hash,
// so a collision can only mask too much.
type masker struct {
	short map[string]bool
	// spans maps the first shortSecret bytes of the long secrets to their lengths, longest first.
	spans map[string][]span
	long  map[fingerprint]bool
}

// A span is the length of a secret, with hashBase raised to that length.
type span struct {
	length int
	power  uint64
}

type fingerprint struct {
	length int
	hash   uint64
}

const hashBase = 0x9e3779b97f4a7c15

// newMasker returns a masker for secrets, none of which may be empty.
func newMasker(secrets map[string]bool) *masker {
	c := &masker{short: map[string]bool{}, spans: map[string][]span{}, long: map[fingerprint]bool{}}
	for secret := range secrets {
		if len(secret) < shortSecret {
			c.short[secret] = true
			continue
		}
		hash, power := uint64(0), uint64(1)
		for i := range len(secret) {
			hash, power = hash*hashBase+uint64(secret[i]), power*hashBase
		}
		head := secret[:shortSecret]
		c.spans[head], c.long[fingerprint{len(secret), hash}] = append(c.spans[head], span{len(secret), power}), true
	}
	for head, spans := range c.spans {
		slices.SortFunc(spans, func(a, b span) int { return b.length - a.length })
		c.spans[head] = slices.Compact(spans)
	}
	return c
}

// mask replaces each run of bytes that belong to secrets with a single mask.
func (c *masker) mask(text string) string {
	if len(c.short)+len(c.long) == 0 {
		return text
	}
	// hashes[i] is the hash of text[:i].
	hashes := make([]uint64, len(text)+1)
	for i := range len(text) {
		hashes[i+1] = hashes[i]*hashBase + uint64(text[i])
	}
	var b strings.Builder
	hiddenTo, wasHidden := 0, false
	for i := range len(text) {
		hiddenTo = max(hiddenTo, c.endOfSecret(text, hashes, i))
		hidden := i < hiddenTo
		if !hidden {
			b.WriteByte(text[i])
		} else if !wasHidden {
			b.WriteString(api.Masked)
		}
		wasHidden = hidden
	}
	return b.String()
}

// endOfSecret returns the end of the longest secret that begins at start, or 0 if none does.
func (c *masker) endOfSecret(text string, hashes []uint64, start int) int {
	for _, s := range c.spans[text[start:min(start+shortSecret, len(text))]] {
		if end := start + s.length; end <= len(text) && c.long[fingerprint{s.length, hashes[end] - hashes[start]*s.power}] {
			return end
		}
	}
	if len(c.short) == 0 || inWord(text, start-1) {
		return 0
	}
	for end := min(start+shortSecret-1, len(text)); end > start; end-- {
		if !inWord(text, end) && c.short[text[start:end]] {
			return end
		}
	}
	return 0
}

func inWord(text string, i int) bool {
	return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
}
