package view

import (
	"io"
	"strings"
)

// Value writes a string unquoted, with control codes escaped, and any other JSON value as YAML.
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

// ClipExpression shortens an expression so that an error message can quote it.
func ClipExpression(expression string) string {
	clipped, _ := clip([]rune(expression), 0, briefLength)
	return clipped
}
