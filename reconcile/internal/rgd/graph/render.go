package graph

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// A renderInputs holds the values that one object was rendered from.
type renderInputs struct {
	walk  *walk
	scope *expr.Scope
	// values has one entry for each slot of the template.
	values  []any
	partial bool
	// empty lists the slots whose value is an empty optional.
	empty []int
	size  expr.Size
	// mapLoops holds the slots and forEach lists whose value may depend on the order of a map's keys.
	mapLoops []mapLoop
}

func (in *renderInputs) noteMapLoop(s slot, result expr.Result) {
	if result.LoopedOverMap {
		in.mapLoops = append(slices.Clip(in.mapLoops), mapLoop{s, result.JSON})
	}
}

// render renders a node's children, or its reference. On failure it records the reason in r and returns false.
func (w *walk) render(r *NodeResult) bool {
	var stop *halt
	if r.Node.External {
		r.reference, stop = w.evaluator(r).reference()
	} else {
		r.Outcomes, stop = w.evaluator(r).members()
	}
	return stop == nil || r.stop(stop)
}

// fill evaluates the slots that use an iterator if perMember is set, and otherwise the slots that do not.
func (e *evaluator) fill(into *renderInputs, perMember bool) *halt {
	for i, s := range e.node.body.slots {
		if slices.ContainsFunc(e.node.iterators, func(it iterator) bool { return s.expression.Uses(it.name) }) != perMember {
			continue
		}
		result, stop := e.evalInto(s, into.scope, &into.size)
		if stop != nil {
			return stop
		}
		into.values[i], into.partial = result.JSON, into.partial || result.Partial
		into.noteMapLoop(s, result)
		if result.Empty {
			into.empty = append(slices.Clip(into.empty), i)
		}
	}
	return nil
}

// common evaluates the slots that are the same for all members of the node.
func (e *evaluator) common() (*renderInputs, *halt) {
	shared := &renderInputs{walk: e.walk, scope: e.scope, values: make([]any, len(e.node.body.slots))}
	return shared, e.fill(shared, false)
}

func (e *evaluator) members() ([]Outcome, *halt) {
	shared, stop := e.common()
	if stop != nil {
		return nil, stop
	}
	lists, size, stop := e.lists(shared)
	if stop != nil {
		return nil, stop
	}
	members, seen := make([]Outcome, size), map[[2]string]bool{}
	for i := range members {
		child := Child{Node: e.node, source: shared}
		if e.node.Collection {
			child.Index, child.Size, child.source = i, size, e.memberInputs(shared, lists, i)
			if stop := e.fill(child.source, true); stop != nil {
				return nil, stop
			}
		}
		namespace, name, stop := e.build(&child)
		if stop != nil {
			return nil, stop
		}
		if seen[[2]string{namespace, name}] {
			return nil, broken(e.pathOf(namePath), "two members are both %s", describe(e.node, namespace, name))
		}
		seen[[2]string{namespace, name}], members[i].Child = true, child
	}
	return members, nil
}

// lists evaluates the forEach lists, and checks the number of members against the limit before any is rendered.
func (e *evaluator) lists(shared *renderInputs) (lists [][]expr.Value, size int, stop *halt) {
	product := 1.0 // a float cannot overflow, and is exact for any size within the limit
	for _, it := range e.node.iterators {
		result, stop := e.eval(it.list, e.scope)
		if stop != nil {
			return nil, 0, stop
		}
		if result.Unknown {
			return nil, 0, deferred(it.list.path, "forEach "+brief(it.list.expression.Code()))
		}
		items, ok := result.Items()
		if !ok {
			return nil, 0, broken(it.list.path, "forEach: %s is %s, want a list", brief(it.list.expression.Code()), expr.JSONType(result.JSON))
		}
		shared.noteMapLoop(it.list, result)
		lists, product = append(lists, items), product*float64(len(items))
	}
	if e.node.Collection && product > float64(e.graph.collectionLimit) {
		return nil, 0, broken(e.node.path.Key("forEach"),
			"forEach: %.0f members are past the collection limit of %d; raise it with --collection-limit", product, e.graph.collectionLimit)
	}
	return lists, int(product), nil
}

// memberInputs binds the iterators for the member at index. The last iterator varies fastest.
func (e *evaluator) memberInputs(shared *renderInputs, lists [][]expr.Value, index int) *renderInputs {
	member := new(*shared)
	member.scope, member.values = e.scope.Child(), slices.Clone(shared.values)
	for i, list := range slices.Backward(lists) {
		member.scope.Bind(e.node.iterators[i].name, list[index%len(list)])
		index /= len(list)
	}
	return member
}

// build sets child.Object. Only the top-level map and metadata are copies: the rest may be shared with the template.
func (e *evaluator) build(child *Child) (namespace, name string, stop *halt) {
	object := maps.Clone(e.node.body.root.fill(child.source.values).(Object))
	metadata := maps.Clone(field.At[Object](object, "metadata"))
	if name, stop = e.identifier(child.source, metadata, namePath); stop != nil {
		return "", "", stop
	}
	if namespace, stop = e.namespace(child.source, metadata); stop != nil {
		return "", "", stop
	}
	delete(metadata, "namespace")
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	object["metadata"], child.Object = metadata, object
	if child.source.partial {
		field.Leaves(object, func(at field.Path, value any) {
			if value == field.Unknown {
				child.Unknown = append(child.Unknown, at)
			}
		})
	}
	return namespace, name, nil
}

// WithoutEmpty returns the object with empty optionals omitted rather than null. It returns nil if there are no empty optionals.
func (c Child) WithoutEmpty() Object {
	if c.source == nil || len(c.source.empty) == 0 {
		return nil
	}
	values := slices.Clone(c.source.values)
	for _, i := range c.source.empty {
		values[i] = expr.Omitted()
	}
	object := c.Node.body.root.fill(values).(Object)
	if namespace, found := namespacePath.Get(c.Object); found {
		return namespacePath.With(object, namespace)
	}
	return namespacePath.Without(object)
}

// identifier reads metadata.name or metadata.namespace. Only the namespace may be empty.
func (e *evaluator) identifier(from *renderInputs, metadata Object, at field.Path) (string, *halt) {
	value := metadata[at[1].Key]
	text, isText := value.(string)
	switch {
	case from.partial && text == field.Unknown:
		return "", deferred(e.pathOf(at), at.String())
	case !isText && value != nil:
		return "", broken(e.pathOf(at), "%s: got %s, want string", at, expr.JSONType(value))
	case text == "" && slices.Equal(at, namePath):
		return "", broken(e.pathOf(at), "%s is empty", at)
	}
	return text, nil
}

// namespace returns the object's namespace, which defaults to the namespace of the instance.
func (e *evaluator) namespace(from *renderInputs, metadata Object) (string, *halt) {
	if !e.node.Kind.Namespaced {
		return "", nil
	}
	namespace, stop := e.identifier(from, metadata, namespacePath)
	if stop != nil || namespace != "" || e.node.selects() {
		return namespace, stop
	}
	if e.graph.header.Namespaced {
		return e.identifier(&renderInputs{partial: e.options.Forecast}, field.At[Object](e.instance, "metadata"), namespacePath)
	}
	if e.node.scopeKnown {
		return "", broken(e.pathOf(namespacePath), "%s is empty, and a cluster-scoped instance has none to give", namespacePath)
	}
	return "", nil
}

func (e *evaluator) pathOf(inBody field.Path) field.Path {
	return slices.Concat(e.node.body.base, inBody)
}

func (e *evaluator) reference() (Reference, *halt) {
	ref := Reference{Node: e.node}
	from, stop := e.common()
	if stop != nil {
		return ref, stop
	}
	metadata := field.At[Object](e.node.body.root.fill(from.values), "metadata")
	if ref.Namespace, stop = e.namespace(from, metadata); stop != nil {
		return ref, stop
	}
	if e.node.Collection {
		ref.Selector, stop = e.selector(from, metadata["selector"])
	} else {
		ref.Name, stop = e.identifier(from, metadata, namePath)
	}
	return ref, stop
}

// selector parses a label selector. It rejects unknown fields, because ignoring them could select everything.
func (e *evaluator) selector(from *renderInputs, value any) (labels.Selector, *halt) {
	at := e.pathOf(selectorPath)
	if from.partial {
		return nil, deferred(at, "the selector")
	}
	written, isObject := value.(Object)
	if !isObject {
		return nil, broken(at, "the selector is not valid: got %s, want object", expr.JSONType(value))
	}
	var parsed metav1.LabelSelector
	var selector labels.Selector
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(written, &parsed, true)
	if err == nil {
		selector, err = metav1.LabelSelectorAsSelector(&parsed)
	}
	switch {
	case err == nil:
		return selector, nil
	case slices.ContainsFunc(e.node.body.slots, e.readsSecret):
		return nil, broken(at, "the selector is not valid%s", expr.HiddenDetails)
	}
	return nil, broken(at, "the selector is not valid: %s", oneLine(err.Error()))
}
