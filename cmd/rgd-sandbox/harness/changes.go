package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A fieldPath is a list of keys and of indexes in brackets.
type fieldPath []string

var pathStep = regexp.MustCompile(`\[("(?:[^"\\]|\\.)*")\]|\[\d+\]|[^.\[]+`)

func parsePath(text string) (path fieldPath) {
	for _, match := range pathStep.FindAllStringSubmatch(text, -1) {
		step, err := strconv.Unquote(match[1])
		if err != nil {
			step = match[0]
		}
		path = append(path, step)
	}
	return path
}

func (p fieldPath) valueIn(value any) any {
	for _, step := range p {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			i, err := strconv.Atoi(strings.Trim(step, "[]"))
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

// overlaps reports whether one path lies within the other.
func (p fieldPath) overlaps(other fieldPath) bool {
	n := min(len(p), len(other))
	return slices.Equal(p[:n], other[:n])
}

// differingPaths descends through mappings, and through lists of equal length.
func differingPaths(at fieldPath, a, b any) (paths []fieldPath) {
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case (isMapA || a == nil) && (isMapB || b == nil) && len(mapA)+len(mapB) > 0:
		for _, key := range sets.List(sets.KeySet(mapA).Union(sets.KeySet(mapB))) {
			paths = append(paths, differingPaths(append(slices.Clip(at), key), mapA[key], mapB[key])...)
		}
	case len(listA) == len(listB) && len(listA) > 0:
		for i := range listA {
			paths = append(paths, differingPaths(append(slices.Clip(at), fmt.Sprintf("[%d]", i)), listA[i], listB[i])...)
		}
	case JSON(a) != JSON(b):
		paths = append(paths, at)
	}
	return paths
}

// JSON returns a value as one line.
func JSON(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

// verifyChanges requires each listed change to have happened, and of an object
// that existed, that no other field changed.
func verifyChanges(p api.ObjectPlan, was, is map[string]any) error {
	var errs []error
	var listed []fieldPath
	for _, change := range p.Changes {
		path := parsePath(change.Path)
		listed = append(listed, path)
		if isReconcilerPath(path) && path.valueIn(was) == nil && path.valueIn(is) == nil {
			continue
		}
		if change.Live != nil && !holds(was, path, change.Live) {
			errs = append(errs, fmt.Errorf("%s was %s, not %s", change.Path, JSON(path.valueIn(was)), JSON(change.Live)))
		}
		if !cameTrue(change, path, is) {
			errs = append(errs, fmt.Errorf("%s is %s, not %s", change.Path, JSON(path.valueIn(is)), JSON(change.Desired)))
		}
	}
	for _, path := range differingPaths(nil, was, is) {
		// An adoption stands for the labels that it adds.
		implied := was == nil || p.Action == api.ActionAdopt && isReconcilerPath(path)
		if !implied && !slices.ContainsFunc(listed, path.overlaps) {
			errs = append(errs, fmt.Errorf("%v changed too, to %s", path, JSON(path.valueIn(is))))
		}
	}
	return errors.Join(errs...)
}

func isReconcilerPath(p fieldPath) bool {
	return len(p) == 3 && p[0] == "metadata" && isReconcilerKey(p[2])
}

func cameTrue(change api.Change, path fieldPath, is map[string]any) bool {
	if change.Desired == nil {
		// The place of a removed list item goes to the next one.
		now := path.valueIn(is)
		return now == nil || strings.Contains(strings.Join(path, ""), "[") && JSON(now) != JSON(change.Live)
	}
	return holds(is, path, change.Desired)
}

// holds reports whether the value at path is as predicted, wherever that is known.
func holds(content map[string]any, path fieldPath, predicted any) bool {
	return !slices.ContainsFunc(differingPaths(nil, predicted, path.valueIn(content)), func(at fieldPath) bool {
		for n := range len(at) + 1 {
			if at[:n].valueIn(predicted) == api.KnownAfterApply {
				return false
			}
		}
		return true
	})
}
