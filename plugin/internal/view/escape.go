// Package view formats the results of package reconcile for output. Any text in them may come from the cluster, so all of it is
// escaped for the output format.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape makes text safe to print on one line. Control codes, bidirectional marks and other invisible characters are replaced by Go
// escape sequences.
func Escape(text string) string { return escapeExcept(text, "") }

func escapeExcept(text, kept string) string {
	var b strings.Builder
	b.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if (unicode.IsGraphic(r) || strings.ContainsRune(kept, r)) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// JSON writes a value as one indented document.
func JSON(w io.Writer, value any) error { return writeJSON(w, value, "  ") }

func writeJSON(w io.Writer, value any, indent string) error {
	text, err := encodeJSON(value, indent)
	if err != nil {
		return err
	}
	return write(w, text+"\n")
}

// encodeJSON encodes a value, and also escapes the invisible characters that JSON allows in a string.
func encodeJSON(value any, indent string) (string, error) {
	var raw bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	var b strings.Builder
	b.Grow(raw.Len())
	for _, r := range strings.TrimSuffix(raw.String(), "\n") {
		if r == '\n' || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String(), nil
}

func write(w io.Writer, text string) error {
	if text == "" {
		return nil
	}
	_, err := io.WriteString(w, text)
	return err
}
