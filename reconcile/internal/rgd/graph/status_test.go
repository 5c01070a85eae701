package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
)

func TestStatusFields(t *testing.T) {
	g := mustCompile(t, `status: {state: '${db.status.phase}', phase: '${db.status.phase}', nothing: {a: '${db.status.?podIP}'}, empty: {},
		gone: {a: '${db.status.podIP}', b: '${has(spare.data)}'}, untaken: '${true ? "x" : spare.data.k}',
		short: ['${db.status.phase}', '${db.status.podIP}'], holed: ['${db.status.podIP}', '${db.status.phase}']}`,
		pod("db"), configMap("spare", "", "includeWhen: ['${false}']"))
	status := g.Walk(t.Context(), instance(t, ""), echo(t, "db: {phase: Pending}")).Status(nil)
	checkEqual(t, status, Status{Fields: parse(t, "{phase: Pending, nothing: {}, untaken: x, short: [Pending], holed: [null, Pending]}")})
}

func TestAHardErrorInStatus(t *testing.T) {
	g := mustCompile(t, "status: {share: '${1 / schema.spec.number}'}")
	err := g.Walk(t.Context(), instance(t, "number: 0"), WalkOptions{}).Status(nil).Err
	checkEqual(t, fmt.Sprint(err), "status.share: division by zero (schema.spec.number is 0)")
}

func TestStatusListsMergeTheirProperties(t *testing.T) {
	g := mustCompile(t, "status: {l: [{a: '${schema.spec.text}'}, {b: '${schema.spec.number}'}]}")
	got, _ := json.Marshal(g.CRD().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["l"])
	checkEqual(t, string(got), `{"type":"array","items":{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"integer"}}}}`)
}

func TestConditions(t *testing.T) {
	g := mustCompile(t, `status: {conditions: ['${runtime.condition(schema, "Ready")}',
		'${schema.spec.list.map(t, runtime.newCondition({type: t, status: "True"}))}',
		'${runtime.newCondition({type: "Own", status: schema.spec.text})}']}`)
	for spec, want := range map[string]string{
		"list: [A, B], text: Unknown": "[Ready A B Own] false <nil>",
		"list: []":                    "[Ready] true <nil>",
		"list: [A, A], text: 'True'":  `[Ready Own] true status.conditions: 2 conditions have the type "A"`,
		"list: [], text: maybe":       `[Ready] true status.conditions[2]: the status of a condition must be "True", "False" or "Unknown" (schema.spec.text is "maybe")`,
	} {
		status := g.Walk(t.Context(), instance(t, spec), WalkOptions{}).Status([]Condition{{Type: "Ready", Status: "True"}})
		checkEqual(t, fmt.Sprint(mapped(status.Conditions, func(c Condition) string { return c.Type }), status.Incomplete, status.ConditionErr), want)
	}
}

func TestStateAlwaysTakesAString(t *testing.T) {
	for code, want := range map[string]string{"schema.spec.?text": "", "schema.spec.number": "string"} {
		g := mustCompile(t, "status: {state: '${"+code+"}'}")
		checkEqual(t, g.CRD().Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties["state"].Type, want)
	}
}

func TestACollectionWhoseMembersAreAllRefusedIsEmpty(t *testing.T) {
	g := mustCompile(t, "status: {count: '${size(many)}'}",
		`{id: many, forEach: [{x: '${schema.spec.list}'}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${x}'}}}`)
	refuse := WalkOptions{Child: func(context.Context, Child) Observed { return Observed{Err: errors.New("refused")} }}
	checkEqual(t, g.Walk(t.Context(), instance(t, "list: [a]"), refuse).Status(nil).Fields, Object{"count": int64(0)})
}

func TestALiteralBesideASecretInAListIsNotMasked(t *testing.T) {
	g := mustCompile(t, "", `{id: vault, template: {apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {key: '${schema.spec.text}'}}}`,
		`{id: pod, template: {apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: main, args: [verbose, '${schema.spec.text}']}]}}}`)
	checkEqual(t, g.Walk(t.Context(), instance(t, "text: hunter22"), echo(t, "")).Redact("verbose hunter22"), "verbose (sensitive)")
}
