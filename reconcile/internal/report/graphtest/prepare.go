package graphtest

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// defaultName is the name of an instance that has none in the test.
const defaultName = "test"

// A preparedCase is a case that has passed every check that is possible without running it.
type script struct {
	source     *source
	at         field.Path
	test, name string
	fixture    *offline.Fixture
	instance   *unstructured.Unstructured
	refused    string
	scenes     []scene
}

// A preparedStep is a step with its files and expressions compiled.
type scene struct {
	step step
	at   field.Path
	// upgrade is the fixture that results from the step's files, or nil if it has none.
	swap       *offline.Fixture
	given      []gift
	assertions []graph.Assertion
	// nodes holds the nodes that expect.objects names, by path.
	nodes map[string]*graph.Node
}

// prepare returns the cases of a test. They must not be run if src has mistakes afterwards.
func (s *stages) prepare(ctx context.Context, src *source) (scripts []*script) {
	doc := src.decode()
	if doc == nil {
		return nil
	}
	fixture := s.load(ctx, src, field.Keys("files"), doc.Files, nil)
	if fixture == nil {
		return nil
	}
	for i, c := range doc.Cases {
		sc := &script{source: src, at: field.Keys("cases").Index(i), test: doc.Metadata.Name, name: c.Name, fixture: fixture, refused: c.Refused}
		switch last := len(c.Steps) - 1; {
		case c.Refused != "" && len(c.Steps) > 0:
			src.refuse(sc.at.Key("steps"), "", "an instance that is refused has no steps")
		case c.Refused == "" && !slices.ContainsFunc(c.Steps, step.expects):
			src.refuse(sc.at, "give it a step with expect, or say why it is refused", "the case %q expects nothing", c.Name)
		case c.Refused == "" && !c.Steps[last].expects():
			src.refuse(sc.at.Key("steps").Index(last), "give it expect, or remove it", "the last step of %q expects nothing", c.Name)
		}
		if sc.instance = sc.complete(c.Instance); sc.instance != nil {
			src.checkSlips(fixture.Graph(object.KeyOf(sc.instance).Kind), sc.at.Key("instance"), sc.instance.Object, c.Refused)
			s.prepareSteps(ctx, sc, c.Steps)
		}
		scripts = append(scripts, sc)
	}
	return scripts
}

// complete fills in what a case may leave out of its instance.
func (sc *script) complete(written map[string]any) *unstructured.Unstructured {
	instance := object.Wrap(maps.Clone(written)).DeepCopy()
	kind, apiVersion := instance.GetKind(), instance.GetAPIVersion()
	var all []string
	graphs := slices.DeleteFunc(slices.Clone(sc.fixture.Graphs), func(rgd *definition.Compiled) bool {
		gvk := rgd.Definition.Header.GVK
		all = append(all, gvk.Kind+" ("+gvk.GroupVersion().String()+")")
		return kind != "" && kind != gvk.Kind || apiVersion != "" && apiVersion != gvk.GroupVersion().String()
	})
	if len(graphs) != 1 {
		why := map[bool]string{true: "no graph in files has this apiVersion and kind", false: "files has several graphs, so the instance needs its kind"}
		sc.source.refuse(sc.at.Key("instance").Key("kind"), "there are: "+phrase.Some(all, listed), "%s", why[len(graphs) == 0])
		return nil
	}
	header := graphs[0].Definition.Header
	instance.SetGroupVersionKind(header.GVK)
	if name, _ := object.MetadataPath("name").Get(instance.Object); name == nil {
		instance.SetName(defaultName)
	}
	if !header.Namespaced {
		instance.SetNamespace("")
	} else if instance.GetNamespace() == "" {
		instance.SetNamespace(sc.fixture.Options.Namespace)
	}
	return instance
}

func (s *stages) prepareSteps(ctx context.Context, sc *script, steps []step) {
	src, kind := sc.source, object.KeyOf(sc.instance).Kind
	past := []*offline.Fixture{sc.fixture} // newest first
	for i, step := range steps {
		next := scene{step: step, at: sc.at.Key("steps").Index(i), nodes: map[string]*graph.Node{}}
		if len(step.Files) > 0 {
			if next.swap = s.load(ctx, src, next.at.Key("files"), step.Files, past[0]); next.swap == nil {
				return
			}
			src.checkUpgrade(next.at.Key("files"), past[0], next.swap)
			if next.swap.Refusal == nil {
				past = slices.Insert(past, 0, next.swap)
			}
		}
		if step.Refused != "" && step.Spec == nil && next.swap == nil {
			src.refuse(next.at.Key("refused"), "", "the step has no spec or files that could be refused")
		}
		if step.Spec != nil {
			src.checkSlips(past[0].Graph(kind), next.at, map[string]any{"spec": step.Spec}, step.Refused)
		}
		for _, path := range slices.Sorted(maps.Keys(step.Given)) {
			// A node that an upgrade has dropped may still have its object.
			at := next.at.Key("given").Key(path)
			fixture := past[max(slices.IndexFunc(past, func(fixture *offline.Fixture) bool { node, _ := nodeAt(fixture, kind, path); return node != nil }), 0)]
			if node := src.resolve(fixture, kind, at); node != nil {
				next.given = append(next.given, src.gifts(ctx, fixture, node, at, step.Given[path])...)
			}
		}
		if step.Expect != nil {
			s.prepareExpectation(src, past[0], kind, &next)
		}
		sc.scenes = append(sc.scenes, next)
	}
}

func (s *stages) prepareExpectation(src *source, fixture *offline.Fixture, kind schema.GroupKind, sc *scene) {
	e, at, rgd := sc.step.Expect, sc.at.Key("expect"), fixture.Graph(kind)
	if e.isEmpty() {
		src.refuse(at, "", "expect holds nothing that could fail")
	}
	for _, path := range slices.Sorted(maps.Keys(e.Nodes)) {
		src.resolve(fixture, kind, at.Key("nodes").Key(path))
	}
	for _, path := range slices.Sorted(maps.Keys(e.Objects)) {
		if node := src.resolve(fixture, kind, at.Key("objects").Key(path)); node != nil {
			sc.nodes[path] = node
			for _, m := range src.members(node, at.Key("objects").Key(path), e.Objects[path]) {
				src.checkAbsences(node.Kind, m.at, nil, m.fields)
			}
		}
	}
	src.checkAbsences(rgd.Graph.Kind(), at, object.StatusPath, e.Status)
	for i, text := range e.Assert {
		assertion, err := s.assertion(rgd, text)
		if err != nil {
			src.refuse(at.Key("assert").Index(i), "", "assert: %v", err)
		}
		sc.assertions = append(sc.assertions, assertion)
	}
}

// maxListed limits the names in a hint.
const listed = 20

// resolve returns the node whose path is the last key of at. If there is none, it records a mistake and returns nil.
func (s *source) resolve(fixture *offline.Fixture, kind schema.GroupKind, at field.Path) *graph.Node {
	path := at[len(at)-1].Key
	node, siblings := nodeAt(fixture, kind, path)
	if node == nil {
		hint := suggest.Hint(path, siblings)
		if hint == "" {
			hint = "there are: " + phrase.Some(siblings, listed)
		}
		s.refuse(at, hint, "%s has no node %q", fixture.Graph(kind).Name(), path)
	}
	return node
}

// nodeAt follows a node path into nested graphs. If there is no such node, it returns the valid paths at the level that failed.
func nodeAt(fixture *offline.Fixture, kind schema.GroupKind, path string) (node *graph.Node, siblings []string) {
	prefix := ""
	for id := range strings.SplitSeq(path, ".") {
		rgd := fixture.Graph(kind)
		if rgd == nil || node != nil && node.External {
			return nil, siblings
		}
		siblings = nil
		for _, n := range rgd.Graph.Nodes() {
			siblings = append(siblings, prefix+n.ID)
		}
		if node = rgd.Graph.Node(id); node == nil {
			return nil, siblings
		}
		kind, prefix = node.Kind.GVK.GroupKind(), prefix+id+"."
	}
	return node, nil
}

// instanceDocument returns the instance as a document whose positions point into the test.
func (sc *script) instanceDocument() api.Document {
	return api.Document{Object: sc.instance, Locate: func(path []string, _ int) api.Position {
		return sc.source.position(slices.Concat(sc.at.Key("instance"), field.Keys(path...)))
	}}
}
