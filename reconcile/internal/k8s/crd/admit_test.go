package crd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

const instanceFields = `
size: integer | default=2 minimum=1 validation="self % 2 == 0"
tier: string | enum=a,b
word: string | pattern=^[a-z]+$ maxLength=9
amount: string | validation="quantity(self).isInteger()"
counts: map[string]integer
tags: '[]string | uniqueItems=true'
routes: '[]Route'
free: object
`

// violations maps a spec to what is wrong with it. No message may quote HUSH.
var violations = map[string]string{
	`{}`: ``,
	`{size: null, tier: null, stray: 1, free: {a: null}, routes: [{path: /, stray: 2}]}`: ``,
	`{size: HUSH}`:                `spec.size: must be of type integer`,
	`{size: 0}`:                   `spec.size: should be greater than or equal to 1`,
	`{size: 3}`:                   `spec.size: validation failed`,
	`{size: 3, tier: HUSH}`:       `spec.tier: must be one of "a", "b"`,
	`{word: HUSH}`:                `spec.word: should match '^[a-z]+$'`,
	`{word: abcdefghij}`:          `spec.word: may not be more than 9 bytes`,
	`{amount: HUSH}`:              `spec.amount: a rule cannot be evaluated: validation failed`,
	`{counts: {a: 1, a.b: HUSH}}`: `spec.counts["a.b"]: must be of type integer`,
	`{tags: [HUSH, HUSH]}`:        `spec.tags[1]: repeats an earlier item`,
	`{routes: [{to: HUSH}]}`:      `spec.routes[0].path: is required`,
}

func instance(t *testing.T, spec string) map[string]any {
	return mapping(t, `{"apiVersion": example.com/v1, kind: Thing, metadata: {name: a}, spec: `+spec+`}`)
}

func admitter(t *testing.T) *Admitter {
	a, err := NewAdmitter(Build(thing(t, instanceFields)))
	must(t, err)
	return a
}

func describeViolations(all []Violation) string {
	var lines []string
	for _, v := range all {
		lines = append(lines, fmt.Sprintf("%s: %s", v.Path, v.Message))
	}
	return strings.Join(lines, "; ")
}

func TestValidate(t *testing.T) {
	a := admitter(t)
	for spec, want := range violations {
		normalized, _ := a.Normalize(instance(t, spec))
		if got := describeViolations(a.Validate(normalized, nil)); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestNormalizeNamesWhatItPrunes(t *testing.T) {
	given := field.Keys("metadata", "lables").With(instance(t, `{stray: 1, routes: [{path: /, stray: 2}]}`), "x")
	_, pruned := admitter(t).Normalize(given)
	if want := []string{"metadata.lables", "spec.routes[0].stray", "spec.stray"}; !slices.Equal(pruned, want) {
		t.Errorf("pruned %q, want %q", pruned, want)
	}
	if diff := cmp.Diff(instance(t, `{stray: 1, routes: [{path: /, stray: 2}]}`)["spec"], given["spec"]); diff != "" {
		t.Errorf("the argument was modified:\n%s", diff)
	}
}

func TestUnknownValuesPass(t *testing.T) {
	a, given := admitter(t), instance(t, `{size: 3}`)
	for _, name := range []string{"tier", "word", "amount", "counts", "routes"} {
		given = field.Keys("spec", name).With(given, field.Unknown)
	}
	given = field.Keys("spec", "tags").With(given, []any{field.Unknown, field.Unknown})
	normalized, _ := a.Normalize(given)
	if diff := cmp.Diff(given, normalized); diff != "" {
		t.Error(diff)
	}
	if got := describeViolations(a.Validate(normalized, nil)); got != `spec.size: validation failed` {
		t.Errorf("got %s", got)
	}
}

func TestAgreesWithTheServer(t *testing.T) {
	server := cluster.ForTest(t, cluster.Options{})
	crds := clientset.NewForConfigOrDie(server.Config).ApiextensionsV1().CustomResourceDefinitions()
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationIgnore}

	t.Run("on definitions", func(t *testing.T) {
		for fields, valid := range map[string]bool{
			instanceFields:                              true,
			`a: integer | default=0 minimum=1`:          false,
			`a: '[]string | default=5'`:                 false,
			`a: '[]Route | listType=map'`:               false,
			`a: '[]Route | uniqueItems=true'`:           false,
			`a: string | validation="self > 1"`:         false,
			`a: '[]Route | listType=map listMapKey=to'`: true,
		} {
			crd := Build(thing(t, fields))
			_, err := crds.Create(t.Context(), crd, dryRun)
			if errs := Check(crd); (errs == nil) != valid || (err == nil) != valid {
				t.Errorf("%s: Check says %v, and the server %v", fields, errs, err)
			}
		}
	})

	t.Run("on instances", func(t *testing.T) {
		crd := Build(thing(t, instanceFields))
		live, err := crds.Create(t.Context(), crd, metav1.CreateOptions{})
		must(t, err)
		if differences := Compare(live, crd, dialect.Default); differences != nil {
			t.Errorf("the stored CRD differs: %+v", differences)
		}
		things := dynamic.NewForConfigOrDie(server.Config).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "things"}).Namespace("default")
		must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, err := things.List(ctx, metav1.ListOptions{})
			return err == nil, nil
		}))
		a := admitter(t)
		for spec, want := range violations {
			stored, err := things.Create(t.Context(), &unstructured.Unstructured{Object: instance(t, spec)}, dryRun)
			if want != "" && !apierrors.IsInvalid(err) || want == "" && err != nil {
				t.Errorf("%s: the server says %v, want %q", spec, err, want)
			}
			if normalized, _ := a.Normalize(instance(t, spec)); err == nil && !cmp.Equal(stored.Object["spec"], normalized["spec"]) {
				t.Errorf("%s: normalized to %v, but stored as %v", spec, normalized["spec"], stored.Object["spec"])
			}
		}
	})
}
