package crd

import (
	"strconv"
	"strings"

	apifield "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// A Violation is a reason to refuse an object.
type Violation struct {
	Path field.Path
	// Message never quotes the value, which may be a secret. It is empty for a field that the schema lacks.
	Message, Hint string
	// listsEnum is set if it quotes the values that are allowed.
	listsEnum bool
}

// UndeclaredField is the violation of a field that is none of the declared ones.
func UndeclaredField(at field.Path, declared []string) Violation {
	return Violation{Path: at, Hint: suggest.Hint(at[len(at)-1].Key, declared)}
}

func (v Violation) String() string {
	if v.Message == "" {
		return "unknown field " + v.Path.String()
	}
	return strings.TrimPrefix(v.Path.String()+": "+v.Message, ": ")
}

const notInEnum = "must be one of the values of its enum"

// Redacted returns the violation as it may be told of a field that is a secret.
func (v Violation) Redacted() Violation {
	if v.listsEnum {
		v.Message = notInEnum
	}
	return v
}

// toViolations rewords the server's errors, but for those about unknown values. It
// also reports whether the instance is sound enough to run CEL rules on.
func toViolations(instance map[string]any, errs apifield.ErrorList, message func(*apifield.Error) string) (violations []Violation, wellFormed bool) {
	wellFormed = true
	for _, err := range errs {
		path := errorPath(instance, err)
		if value, _ := path.Get(instance); !field.HasUnknown(value) {
			violations = append(violations, Violation{Path: path, Message: message(err), listsEnum: err.Type == apifield.ErrorTypeNotSupported})
			wellFormed = wellFormed && !blocksRules(err)
		}
	}
	return violations, wellFormed
}

func schemaMessage(err *apifield.Error) string {
	switch err.Type {
	case apifield.ErrorTypeRequired:
		return "is required"
	case apifield.ErrorTypeDuplicate:
		return "repeats an earlier item"
	case apifield.ErrorTypeNotSupported:
		return "must be one of " + strings.TrimPrefix(err.Detail, "supported values: ")
	}
	message := strings.TrimPrefix(err.Detail, err.Field+" in body ")
	if err.Type == apifield.ErrorTypeTypeInvalid {
		message, _, _ = strings.Cut(message, `: "`)
	}
	if strings.HasPrefix(message, numberOutOfRange) {
		message, _, _ = strings.Cut(strings.TrimPrefix(message, "Checked value "), " in ")
	}
	return message
}

// numberOutOfRange starts the one error that names its field last, and only in its text.
const numberOutOfRange = "Checked value must be of type "

func ruleMessage(err *apifield.Error) string {
	// What precedes this is CEL's own error, which may quote the value.
	if _, rule, failed := strings.Cut(err.Detail, " evaluating rule: "); failed {
		return "a rule cannot be evaluated: " + rule
	}
	if strings.Contains(err.Detail, "call arguments did not match") {
		return "a rule cannot be evaluated: its operands are of the wrong type"
	}
	return err.Detail
}

func errorPath(instance map[string]any, err *apifield.Error) field.Path {
	text := err.Field
	if strings.HasPrefix(err.Detail, numberOutOfRange) {
		_, text, _ = strings.Cut(err.Detail, " in ")
	}
	if text == (*apifield.Path)(nil).String() {
		return nil
	}
	return parsePath(nil, instance, "."+text)
}

// parsePath reads a path of the server's along the value that it leads through,
// since a key in it may itself hold dots and brackets.
func parsePath(at field.Path, value any, rest string) field.Path {
	switch container := value.(type) {
	case []any:
		digits, after, _ := strings.Cut(strings.TrimPrefix(rest, "["), "]")
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(container) {
			return parsePath(at.Index(i), container[i], after)
		}
	case map[string]any:
		if key, after, ok := cutKey(container, rest); ok {
			return parsePath(at.Key(key), container[key], after)
		}
	}
	if missing := strings.TrimPrefix(rest, "."); missing != "" {
		return at.Key(missing)
	}
	return at
}

// cutKey takes the longest key of object, as .key or [key], off the start of path.
func cutKey(object map[string]any, path string) (key, rest string, found bool) {
	for end := len(path); end > 0; end-- {
		if end < len(path) && path[end] != '.' && path[end] != '[' {
			continue
		}
		key, isStep := strings.CutPrefix(path[:end], ".")
		if path[0] == '[' {
			key, isStep = strings.CutSuffix(path[1:end], "]")
		}
		if _, found := object[key]; found && isStep {
			return key, path[end:], true
		}
	}
	return "", "", false
}
