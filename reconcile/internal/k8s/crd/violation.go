package crd

import (
	"strconv"
	"strings"

	apifield "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// A Violation is a reason why the API server would reject an object.
type Violation struct {
	Path field.Path
	// Message never quotes the value, which may be a secret. It is empty for an unknown field.
	Message, Hint string
	// listsEnum is set if Message quotes the allowed values.
	listsEnum bool
}

// UndeclaredField returns the violation for an unknown field, with the closest declared name as a hint.
func UndeclaredField(at field.Path, declared []string) Violation {
	return Violation{Path: at, Hint: suggest.Hint(at[len(at)-1].Key, declared)}
}

// EmptyUnknownField ends the warning for an unknown field that is null.
const EmptyUnknownField = ": kubectl apply drops it, as it has no value, but a server-side apply, as by Flux, is refused"

func (v Violation) String() string {
	if v.Message == "" {
		return "unknown field " + v.Path.String()
	}
	return strings.TrimPrefix(v.Path.String()+": "+v.Message, ": ")
}

const notInEnum = "must be one of the values of its enum"

// Redacted returns the violation without the values of an enum, for a field that is secret.
func (v Violation) Redacted() Violation {
	if v.listsEnum {
		v.Message = notInEnum
	}
	return v
}

// toViolations converts the server's errors, skipping those about unknown values. It sets wellFormed if CEL rules can be run.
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

// numberOutOfRange is the prefix of the only error that names its field at the end of its text instead of in Field.
const numberOutOfRange = "Checked value must be of type "

func ruleMessage(err *apifield.Error) string {
	// The text before this marker is CEL's own error, which may quote the value.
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

// parsePath parses a field path from a server error. It walks the value as it goes, because keys may contain dots and brackets.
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

// cutKey cuts the longest key of object, written as .key or [key], from the start of path.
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
