package graphtest

import (
	"cmp"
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

const defaultName = "test"

// A preparedCase is a case that has passed every check that is possible without running it.
type preparedCase struct {
	source     *source
	at         field.Path
	test, name string
	fixture    *offline.Fixture
	instance   *unstructured.Unstructured
	refused    string
	steps      []preparedStep
}

// A preparedStep is a step with its files and expressions compiled.
type preparedStep struct {
	step step
	at   field.Path
	// upgrade is the fixture that results from the step's files, or nil if it has none.
	upgrade    *offline.Fixture
	given      []givenPatch
	assertions []graph.Assertion
	// nodes holds the nodes that expect.objects names, by path.
	nodes map[string]*graph.Node
}

// prepare returns the cases of a test. They must not be run if src has mistakes afterwards.
func (l *loader) prepare(ctx context.Context, src *source) (cases []*preparedCase) {
	doc := src.decode()
	if doc == nil {
		return nil
	}
	fixture := l.load(ctx, src, field.Keys("files"), doc.Files, nil)
	if fixture == nil {
		return nil
	}
	for i, c := range doc.Cases {
		pc := &preparedCase{source: src, at: field.Keys("cases").Index(i), test: doc.Metadata.Name, name: c.Name, fixture: fixture, refused: c.Refused}
		switch last := len(c.Steps) - 1; {
		case c.Refused != "" && len(c.Steps) > 0:
			src.addMistake(pc.at.Key("steps"), "", "a case that expects its instance to be refused cannot have steps")
		case c.Refused == "" && !slices.ContainsFunc(c.Steps, step.expects):
			src.addMistake(pc.at, "add a step with expect, or set refused to the expected error", "the case %q expects nothing", c.Name)
		case c.Refused == "" && !c.Steps[last].expects():
			src.addMistake(pc.at.Key("steps").Index(last), "add expect to the step, or remove the step", "the last step of %q expects nothing", c.Name)
		}
		if pc.instance = pc.complete(c.Instance); pc.instance != nil {
			src.checkUnknownFields(fixture.Graph(object.KeyOf(pc.instance).Kind), pc.at.Key("instance"), pc.instance.Object, c.Refused)
			l.prepareSteps(ctx, pc, c.Steps)
		}
		cases = append(cases, pc)
	}
	return cases
}

// complete fills in what a case may leave out of its instance.
func (pc *preparedCase) complete(written map[string]any) *unstructured.Unstructured {
	instance := object.Wrap(maps.Clone(written)).DeepCopy()
	kind, apiVersion := instance.GetKind(), instance.GetAPIVersion()
	var all []string
	graphs := slices.DeleteFunc(slices.Clone(pc.fixture.Graphs), func(rgd *definition.Compiled) bool {
		gvk := rgd.Definition.Header.GVK
		all = append(all, gvk.Kind+" ("+gvk.GroupVersion().String()+")")
		return kind != "" && kind != gvk.Kind || apiVersion != "" && apiVersion != gvk.GroupVersion().String()
	})
	if len(graphs) != 1 {
		why := map[bool]string{true: "no RGD under files defines this apiVersion and kind", false: "files lists several RGDs, so the instance needs a kind"}
		pc.source.addMistake(pc.at.Key("instance").Key("kind"), "the kinds are: "+phrase.Some(all, maxListed), "%s", why[len(graphs) == 0])
		return nil
	}
	header := graphs[0].Definition.Header
	instance.SetGroupVersionKind(header.GVK)
	if field.At[any](instance.Object, "metadata", "name") == nil {
		instance.SetName(defaultName)
	}
	if !header.Namespaced {
		instance.SetNamespace("")
	} else if instance.GetNamespace() == "" {
		instance.SetNamespace(pc.fixture.Options.Namespace)
	}
	return instance
}

func (l *loader) prepareSteps(ctx context.Context, pc *preparedCase, steps []step) {
	src, kind := pc.source, object.KeyOf(pc.instance).Kind
	fixtures := []*offline.Fixture{pc.fixture} // newest first
	for i, step := range steps {
		next := preparedStep{step: step, at: pc.at.Key("steps").Index(i), nodes: map[string]*graph.Node{}}
		if len(step.Files) > 0 {
			if next.upgrade = l.load(ctx, src, next.at.Key("files"), step.Files, fixtures[0]); next.upgrade == nil {
				return
			}
			src.checkUpgrade(next.at.Key("files"), fixtures[0], next.upgrade)
			if next.upgrade.Refusal == nil {
				fixtures = slices.Insert(fixtures, 0, next.upgrade)
			}
		}
		if step.Refused != "" && step.Spec == nil && next.upgrade == nil {
			src.addMistake(next.at.Key("refused"), "", "refused needs a spec or files in the same step")
		}
		if step.Spec != nil {
			src.checkUnknownFields(fixtures[0].Graph(kind), next.at, map[string]any{"spec": step.Spec}, step.Refused)
		}
		for _, path := range slices.Sorted(maps.Keys(step.Given)) {
			// A node that an upgrade has dropped may still have its object.
			at := next.at.Key("given").Key(path)
			fixture := fixtures[max(slices.IndexFunc(fixtures, func(fixture *offline.Fixture) bool { node, _ := nodeAt(fixture, kind, path); return node != nil }), 0)]
			if node := src.resolve(fixture, kind, at); node != nil {
				next.given = append(next.given, src.givenPatches(ctx, fixture, node, at, step.Given[path])...)
			}
		}
		if step.Expect != nil {
			l.prepareExpectation(src, fixtures[0], kind, &next)
		}
		pc.steps = append(pc.steps, next)
	}
}

func (l *loader) prepareExpectation(src *source, fixture *offline.Fixture, kind schema.GroupKind, ps *preparedStep) {
	e, at, rgd := ps.step.Expect, ps.at.Key("expect"), fixture.Graph(kind)
	if e.isEmpty() {
		src.addMistake(at, "", "expect checks nothing, so it can never fail")
	}
	for _, path := range slices.Sorted(maps.Keys(e.Nodes)) {
		src.resolve(fixture, kind, at.Key("nodes").Key(path))
	}
	for _, path := range slices.Sorted(maps.Keys(e.Objects)) {
		if node := src.resolve(fixture, kind, at.Key("objects").Key(path)); node != nil {
			ps.nodes[path] = node
			for _, m := range src.members(node, at.Key("objects").Key(path), e.Objects[path]) {
				src.checkAbsences(node.Kind, m.at, nil, m.fields)
			}
		}
	}
	src.checkAbsences(rgd.Graph.Kind(), at, object.StatusPath, e.Status)
	for i, text := range e.Assert {
		assertion, err := l.assertion(rgd, text)
		if err != nil {
			src.addMistake(at.Key("assert").Index(i), "", "assert: %v", err)
		}
		ps.assertions = append(ps.assertions, assertion)
	}
}

// maxListed limits the names in a hint.
const maxListed = 20

// resolve returns the node whose path is the last key of at. If there is none, it records a mistake and returns nil.
func (s *source) resolve(fixture *offline.Fixture, kind schema.GroupKind, at field.Path) *graph.Node {
	path := at[len(at)-1].Key
	node, siblings := nodeAt(fixture, kind, path)
	if node == nil {
		hint := cmp.Or(suggest.Hint(path, siblings), "the nodes are: "+phrase.Some(siblings, maxListed))
		s.addMistake(at, hint, "%s has no node %q", fixture.Graph(kind).Name(), path)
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
func (pc *preparedCase) instanceDocument() api.Document {
	return api.Document{Object: pc.instance, Locate: func(path []string, _ int) api.Position {
		return pc.source.position(slices.Concat(pc.at.Key("instance"), field.Keys(path...)))
	}}
}
