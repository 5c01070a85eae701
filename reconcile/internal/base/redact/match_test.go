package redact

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestEveryByteOfEveryOccurrenceIsMaskedAndNoOther(t *testing.T) {
	letters := rapid.RuneFrom([]rune("aaaab "))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(letters, 20, 60, -1).Draw(t, "text")
		secrets, hidden := map[string]bool{}, make([]bool, len(text))
		for _, secret := range rapid.SliceOfN(rapid.StringOfN(letters, 1, 9, -1), 0, 12).Draw(t, "secrets") {
			secrets[secret] = true
			for start := range len(text) {
				end := start + len(secret)
				if strings.HasPrefix(text[start:], secret) && (len(secret) >= shortSecret || !inWord(text, start-1) && !inWord(text, end)) {
					for i := start; i < end; i++ {
						hidden[i] = true
					}
				}
			}
		}
		want := ""
		for i := range len(text) {
			if !hidden[i] {
				want += text[i : i+1]
			} else if i == 0 || !hidden[i-1] {
				want += api.Masked
			}
		}
		if got := newMasker(secrets).mask(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
