package load

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// This file decides which of the files in a folder matter. It goes by the words in their text, because a file that matters
// may not parse, and parsing all the others would take most of a command's time.

// An interest says how much a file or a document that was found in a folder matters.
type interest int

const (
	// unrelated text is not parsed.
	unrelated interest = iota
	// standIn text is useful beside an RGD or an instance, and otherwise unrelated.
	standIn
	// useful text is used if it parses, and is otherwise passed over in silence.
	useful
	// required text must parse.
	required
)

// A sieve says which text a command is interested in.
type sieve interface {
	interestIn(name, text string) interest
	// mayHoldGraphOrInstance reports whether the text may have an RGD or an instance.
	mayHoldGraphOrInstance(text string) bool
}

var (
	kindMention       = lazyPattern(`kind["']?\s*:\s*["']?(\w+)`)
	apiVersionMention = lazyPattern(`apiVersion["']?\s*:\s*["']?([\w.-]+)`)
	kroMention        = lazyPattern(`kro\.run/v\d`)
	testMention       = lazyPattern(`(?i)(kind"?\s*:\s*["']?` + api.TestKind + `|apiVersion"?\s*:\s*["']?` + api.TestGroup + `)`)
)

// searchable returns a file's content in a form in which ASCII words can be found, whether it is UTF-8 or UTF-16.
func searchable(data []byte) string { return strings.ReplaceAll(string(data), "\x00", "") }

func mentioned(pattern *regexp.Regexp, text string) (words []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		words = append(words, match[1])
	}
	return words
}

const rgdKind = "ResourceGraphDefinition"

func mentionsDefinition(text string) bool { return strings.Contains(text, rgdKind) }

func mentionsObject(text string) bool {
	return kindMention().MatchString(text) || apiVersionMention().MatchString(text)
}

func mentionsKro(text string) bool {
	return kroMention().MatchString(text) || slices.Contains(mentioned(kindMention(), text), rgdKind)
}

func requiredIf(condition bool) interest {
	if condition {
		return required
	}
	return unrelated
}

// anyObject is the sieve of a command that may use the cluster's RGDs, so that any custom resource may be an instance.
type anyObject struct{}

func (anyObject) interestIn(name, text string) interest {
	return requiredIf(!strings.EqualFold(filepath.Ext(name), ".json") || mentionsObject(text))
}

func (anyObject) mayHoldGraphOrInstance(text string) bool {
	return mentionsKro(text) || slices.ContainsFunc(mentioned(apiVersionMention(), text), func(group string) bool {
		return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
	})
}

// onlyIf is the sieve for one kind of document, such as GraphTests. It requires the text for which the function returns true.
type onlyIf func(text string) bool

func (mentions onlyIf) interestIn(_, text string) interest { return requiredIf(mentions(text)) }

func (onlyIf) mayHoldGraphOrInstance(string) bool { return false }

// forGraphs is the sieve of a command that has all of its RGDs in the input.
type forGraphs struct {
	// groups and defined hold the API groups and the kinds that the RGDs define. kinds also holds the kinds that they use.
	groups, defined, kinds sets.Set[string]
}

// newSieveForGraphs returns the sieve for the RGDs in some files.
func newSieveForGraphs(files []file, b budget) forGraphs {
	s := forGraphs{groups: sets.New[string](), defined: sets.New[string](), kinds: sets.New[string]()}
	p := parser{budget: b, warn: func(api.Diagnostic) {}}
	for _, f := range files {
		if text := searchable(f.data); mentionsDefinition(text) {
			s.kinds.Insert(mentioned(kindMention(), text)...)
			f.sieve = onlyIf(mentionsDefinition)
			p.file(f)
		}
	}
	s.kinds.Delete(crdKind)
	for _, doc := range p.documents {
		if group, _, _ := unstructured.NestedString(doc.Object.Object, "spec", "schema", "group"); group != "" {
			s.groups.Insert(group)
		}
		if kind, _, _ := unstructured.NestedString(doc.Object.Object, "spec", "schema", "kind"); kind != "" {
			s.defined.Insert(kind)
		}
	}
	return s
}

const crdKind = "CustomResourceDefinition"

func (s forGraphs) interestIn(_, text string) interest {
	kinds := mentioned(kindMention(), text)
	isUsed := slices.ContainsFunc(kinds, func(kind string) bool { return s.kinds.HasAny(kind, strings.TrimSuffix(kind, "List")) })
	switch {
	case s.mayHoldGraphOrInstance(text), isUsed && slices.Contains(kinds, crdKind):
		return required
	case s.defined.HasAny(kinds...): // it may be an instance with a misspelt group
		return useful
	case isUsed:
		return standIn
	}
	return unrelated
}

func (s forGraphs) mayHoldGraphOrInstance(text string) bool {
	if !apiVersionMention().MatchString(text) && s.defined.HasAny(mentioned(kindMention(), text)...) {
		return true
	}
	return mentionsKro(text) || slices.ContainsFunc(s.groups.UnsortedList(), func(group string) bool { return strings.Contains(text, group+"/v") })
}
