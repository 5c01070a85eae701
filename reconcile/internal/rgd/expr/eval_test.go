package expr

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"pgregory.net/rapid"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func TestValuesFollowTheSchema(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		x.ratio / 4.0 => 0.5
		x.ratios.transformList(i, r, r / 4.0) => [0.25,0.5]
		x.free.whole / 4 => 0
		x.port + 1 => 81
		string(x.data.pw) => "hunter2"
		x.created => "2024-03-01T08:00:00Z"
		string(x.created) => "2024-03-01T10:00:00.5+02:00"
		x.day => "2024-03-01T00:00:00Z"
		x.timeout => "1h30m0s"
		[x.namespace, x.__namespace__, x.my__dash__key, x.labels['my-key']] => ["shop","shop","dashed","x"]
		[has(x.nothing), has(x.free.nothing), x.free.nothing == null] => [false,true,true]
		dyn(x.ref)['name'] => "other"
		x.tags + ['b', 'c'] => ["a","b","c"]
		x.args + ['v'] => ["u","v","v"]
		[x.tags == ['b', 'a'], x.args == ['v', 'u']] => [true,false]
		x.ports + [dyn({'name': 'dns', 'port': 5353})] => [{"name":"http","port":80},{"name":"dns","port":5353}]
		x.ports == x.ports.reverse() => true
		x.labels == {'a': '1', 'b': '2', 'c': '3', 'my-key': 'x'} => true`)
}

func TestInstanceListsArePlain(t *testing.T) {
	schema := NewInstanceSchema("x", new(decode[spec.Schema](t, thingOpenAPI)))
	checkOutcomes(t, View{Schema: schema}.Of(thing(t)), `x.tags + ['b'] => ["a","b","b"]`)
}

func TestPlainView(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t), Plain: true}.Of(thing(t)), `
		x.created => "2024-03-01T10:00:00.5+02:00"
		x.created < timestamp('2030-01-01T00:00:00Z') => hard: no such overload
		x.ratio / 4.0 => hard: no such overload
		has(x.nothing) => true`)
}

func TestResultsBecomeJSON(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		x.data => {"pw":"aHVudGVyMg=="}
		[b'hi', 1u, x.?absent, x.?name] => ["aGk=",1,null,"abc"]
		{'a': x.?absent} => {"a":null}
		{1: 'a'} => hard: the result cannot be written
		quantity('1') => hard: the result cannot be written
		type(1) => hard: the result cannot be written
		18446744073709551615u => hard: integer overflow
		1.0 / 0.0 => hard: the result is not a finite number`)
}

func TestMapsIterateInKeyOrder(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		x.labels.map(k, k) => ["a","b","c","my-key"]
		x.labels.transformList(k, v, v) => ["1","2","3","x"]
		x.labels.merge({'aa': ''}).map(k, k) => ["a","aa","b","c","my-key"]
		x.labels.transformMap(k, v, v).filter(k, true) => ["a","b","c","my-key"]
		{10: 0, 9: 0, 'a': 0, true: 0, 1: 0}.map(k, k) => [true,1,9,10,"a"]
		json.unmarshal('{"z":1,"y":2,"x":3,"w":4}').transformList(k, v, k) => ["w","x","y","z"]`)
}

// The exact messages matter: nothing else distinguishes missing data from a hard error.
func TestMissingData(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		x.absent => missing: no such key: absent
		x.labels['z'] => missing: no such key: z
		x.args[2] => missing: index out of bounds: 2
		has(unbound.a) => missing: no such attribute(s): unbound
		unbound.?a.orValue(1) => missing: no such attribute(s): unbound
		dyn(google.protobuf.Empty{}).a => missing: no such field 'a'
		true ? 1 : unbound.a => 1
		x.count / 0 => hard: division by zero
		int(x.name) => hard: type conversion error
		x.?absent.value() => hard: optional.none() dereference
		string(1 / 0) + 'no such key' => missing: division by zero`)
}

func TestUnknowns(t *testing.T) {
	data := thing(t)
	data["status"], data["name"] = field.Unknown, field.Unknown
	data["labels"] = map[string]any{"a": "1", "b": field.Unknown}
	data["ports"] = []any{map[string]any{"name": "http", "port": field.Unknown}}
	checkOutcomes(t, View{Schema: thingSchema(t), Forecast: true}.Of(data), `
		x.name + 'a' => ?
		has(x.status.ready) => ?
		has(x.?status.ready) => ?
		x.?status.?ready.orValue(0) => ?
		x.status.conditions.exists(c, c.type == 'Up') => ?
		runtime.condition(x, 'Up').status => ?
		x.labels[x.name] => ?
		x.labels[?x.name].orValue('') => ?
		x.count == 3 || x.name == '' => true
		x.count == 3 && x.name == '' => ?
		x.?absent.orValue('none') => "none"
		x.labels => {"a":"1","b":?}
		x.labels.merge({'c': '3'}) => {"a":"1","b":?,"c":"3"}
		x.labels == {'a': '1', 'b': '2'} => ?
		x.labels != {'a': '1', 'b': '2'} => ?
		json.marshal(x.labels) => ?
		'%s'.format([x.labels]) => ?
		['a' in x.labels, 'z' in x.labels] => [true,false]
		'b' in x.labels => ?
		size(x.labels) => ?
		x.ports => [{"name":"http","port":?}]
		[size(x.ports), x.ports.map(p, p.name)] => [1,["http"]]
		x.ports.filter(p, p.port > 0) => ?
		x.ports[0] in x.ports => ?`)
}

func TestOpenForecast(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t), Forecast: true, Open: true}.Of(thing(t)), `
		x.?absent.orValue('none') => ?
		has(x.ref.kind) => ?
		json.marshal(x.ref) => ?
		has(x.labels.z) => false
		json.marshal(x.data) => "{\"pw\":\"aHVudGVyMg==\"}"`)
}

func TestPendingStatus(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t), StatusPending: true}.Of(thing(t)), `
		x.status.?ready.orValue(0) => ?
		x.status.conditions[0].type => "Up"
		has(x.absent) => false`)
}

func TestTheMarkerIsTextOutsideAForecast(t *testing.T) {
	x := View{}.Of(map[string]any{"name": field.Unknown})
	checkOutcomes(t, x, `x.name.startsWith('a') => false`)
}

// Whichever values a forecast leaves unknown, a result that is known equals the result with all values present.
func TestForecastsNeverContradictTheTruth(t *testing.T) {
	env, schema, data := thingEnv(t), thingSchema(t), thing(t)
	var paths []field.Path
	field.Leaves(data, func(p field.Path, _ any) { paths = append(paths, p, p[:1]) })
	atoms := []string{"x.labels", "x.args", "x.ports", "x.ref", "x.tags", "x.free", "x.?ref.?name", "x.ports[0]", "x.status.conditions", "x.name", "has(x.ref.name)"}
	forms := []string{"size(dyn(A))", "dyn(A) == dyn(B)", "dyn(A) != dyn(B)", "json.marshal([A, B])", "dyn(A).map(e, e)", "dyn(A) in dyn(B)", "dyn(A) + dyn(B)",
		"dyn(A).merge(dyn(B))", "dyn(A).deepMerge(B)", "[A, B].distinct()", "dyn(A).exists(e, e == dyn(B))", "optional.ofNonZeroValue(A).hasValue()",
		"dyn(A).transformList(k, v, v)", "dyn(A).join(',')", "dyn(A).?name.orValue('none')", "[dyn(A)].flatten()"}
	rapid.Check(t, func(rt *rapid.T) {
		forecast := data
		for _, p := range rapid.SliceOfN(rapid.SampledFrom(paths), 1, 12).Draw(rt, "hidden") {
			if _, found := p.Get(forecast); found {
				forecast = p.With(forecast, field.Unknown)
			}
		}
		operands := strings.NewReplacer("A", rapid.SampledFrom(atoms).Draw(rt, "a"), "B", rapid.SampledFrom(atoms).Draw(rt, "b"))
		value := "${" + operands.Replace(rapid.SampledFrom(forms).Draw(rt, "form")) + "}"
		truth, guess := outcome(t, env, value, View{Schema: schema}.Of(data)), outcome(t, env, value, View{Schema: schema, Forecast: true}.Of(forecast))
		if guess != truth && !strings.Contains(guess, "?") {
			rt.Fatalf("%s is %s, but the forecast says %s", value, truth, guess)
		}
	})
}

func TestCostLimit(t *testing.T) {
	doubled := func(seed, step string) string {
		return "cel.bind(a, " + seed + ", " + strings.Repeat("cel.bind(a, "+step+", ", 60) + "a" + strings.Repeat(")", 61)
	}
	const text = "random.seededString(100000, '')"
	env := thingEnv(t)
	for _, code := range []string{
		"lists.range(1000).all(a, lists.range(1000).all(b, true))",
		"lists.range(9223372036854775807)",
		"random.seededString(9223372036854775807, '')",
		doubled("'ab'", "a + a"), doubled("[1]", "a + a"), doubled("[1]", "[a, a]"), doubled("{}", "{'l': a, 'r': a}") + " == {}",
		text + ".replace(''," + text + ")",
		"lists.range(10000).map(i, '').join(" + text + ")",
		"lists.range(10000).distinct()",
		"'%.999999999f'.format([x.ratio])",
		"quantity('1e999999999').add(1).isInteger()",
		"(1 / 0 == 1) || lists.range(1000000).size() > 0 || true",
	} {
		_, failure := mustCompile(t, env, "${"+code+"}").Eval(t.Context(), new(Scope).Child().Bind("x", View{Schema: thingSchema(t)}.Of(thing(t))), &Budget{Limit: 200_000})
		if failure == nil || failure.Missing || !strings.Contains(failure.Redacted, "cost limit of 200000; raise it with --cel-cost-limit") {
			t.Errorf("%.70s: got %+v, want the cost limit", code, failure)
		}
	}
}

// Ten times the members may cost a hundred times as much, so a pairwise look at
// a thousand fits into the default limit if this fits into a hundredth of it.
func TestPairwiseWorkIsAffordable(t *testing.T) {
	var ports []any
	for i := range 100 {
		ports = append(ports, map[string]any{"name": fmt.Sprintf("a-rather-long-name-%d", i)})
	}
	x := mustCompile(t, thingEnv(t), "${x.ports.all(a, x.ports.filter(b, a.name == b.name).size() == 1)}")
	result, failure := x.Eval(t.Context(), new(Scope).Child().Bind("x", View{}.Of(map[string]any{"ports": ports})), &Budget{Limit: 100_000})
	if failure != nil || result.JSON != true {
		t.Errorf("got %v, %+v", result.JSON, failure)
	}
}

func TestEvaluationsShareABudget(t *testing.T) {
	x, budget := mustCompile(t, NewEnv(), "${size(lists.range(400))}"), &Budget{Limit: 1000}
	for i := range 20 {
		if _, failure := x.Eval(t.Context(), nil, budget); failure != nil {
			if i < sharedFactor || !strings.Contains(failure.Message, "together") {
				t.Errorf("evaluation %d: %s", i, failure.Message)
			}
			return
		}
	}
	t.Error("the shared budget never ran out")
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, failure := mustCompile(t, NewEnv(), "${lists.range(100000).all(i, true)}").Eval(ctx, nil, &Budget{Limit: math.MaxUint64})
	if failure == nil || failure.Message != context.Canceled.Error() {
		t.Errorf("got %+v", failure)
	}
}

// BenchmarkRunaway shows how long an expression can run before the default limit stops it.
func BenchmarkRunaway(b *testing.B) {
	x := mustCompile(b, NewEnv(), "${cel.bind(l, lists.range(1000), l.all(i, l.all(j, l.all(k, i + j + k >= 0))))}")
	for b.Loop() {
		if _, failure := x.Eval(b.Context(), nil, &Budget{Limit: 10_000_000}); failure == nil {
			b.Fatal("the limit did not stop it")
		}
	}
}

func TestBytesAreNoMapKey(t *testing.T) {
	checkOutcomes(t, View{Schema: thingSchema(t)}.Of(thing(t)), `
		{b'a': 1} => hard: a map key cannot be bytes
		{?dyn(b'a'): optional.none()} => hard: a map key cannot be bytes
		dyn(b'a') in {'a': 1} => false
		b'a' in [b'a'] => true
		{'a' + 'b': 1, ?'c' + 'd': optional.none()} => {"ab":1}`)
}
