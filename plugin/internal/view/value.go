package view

import (
	"io"
	"strings"
)

// Value writes a string as it is, apart from control codes, and any other JSON value as YAML.
func Value(w io.Writer, value any) error {
	if text, isText := value.(string); isText {
		return write(w, strings.TrimSuffix(escapeExcept(text, "\n\t"), "\n")+"\n")
	}
	text, err := encodeYAML(value)
	if err != nil {
		return err
	}
	return write(w, text)
}

// ClipExpression clips an expression that a message repeats.
func ClipExpression(expression string) string {
	clipped, _ := clip([]rune(expression), 0, briefLength)
	return clipped
}
