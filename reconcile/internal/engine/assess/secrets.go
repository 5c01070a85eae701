package assess

import (
	"context"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/redact"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// MaskOf extends a mask to what a graph makes secret in some states of an instance, with
// no live child at hand. A state can be nil, and so can the graph.
func MaskOf(ctx context.Context, m mask.Mask, rgd *definition.Compiled, states ...*unstructured.Unstructured) mask.Mask {
	for _, instance := range states {
		if rgd != nil && rgd.Graph != nil && instance != nil {
			m = maskOf(ctx, m, rgd, instance)
		}
	}
	return m
}

func maskOf(ctx context.Context, base mask.Mask, rgd *definition.Compiled, instance *unstructured.Unstructured) mask.Mask {
	result := sync.OnceValue(func() *graph.Result {
		return rgd.Graph.Walk(context.WithoutCancel(ctx), rgd.Normalize(instance.Object), graph.WalkOptions{
			KroVersion: rgd.KroVersion, Forecast: true, Speculate: true,
			Child: func(_ context.Context, child graph.Child) graph.Observed {
				return Forecast(ChildApplier(child.Node.Kind), child.Object, nil)
			},
		})
	})
	literals := redact.New(func() ([]any, []string) { _, values := secretLiterals(rgd); return values, nil })
	return base.WithRedactor(func(text string) string { return literals(result().Redact(text)) }).WithFields(rgd.Graph.Kind().Sensitive)
}

// Mask hides the secrets that can be told without a read. With no graph to say which
// fields feed a Secret, that is all the text of an instance that owns one.
func (in Instance) Mask(ctx context.Context) mask.Mask {
	m := in.hidingKnown()
	switch {
	case in.Compiled.Graph != nil:
		return m.WithRedactor(MaskOf(ctx, in.BaseMask, in.Compiled, in.Object).Text)
	case in.handlesSecrets():
		return in.hiding(m, func() []any { return valuesAt(in.Object, field.Keys("spec")) })
	}
	return m
}

func (in Instance) hidingKnown() mask.Mask {
	var names []string
	if len(in.Secrets) > 0 {
		for _, key := range in.Known {
			names = append(names, key.Name)
		}
	}
	return in.hiding(in.BaseMask, func() []any { return in.Secrets }, names...)
}

// hiding extends a mask to some values, which it asks for when it first has a text.
func (in Instance) hiding(m mask.Mask, values func() []any, names ...string) mask.Mask {
	return m.WithRedactor(redact.New(func() ([]any, []string) {
		return values(), append(names, in.Object.GetName(), in.Object.GetNamespace())
	}))
}

// SecretsIn returns the values of an object that is a Secret. It may be nil.
func SecretsIn(live *unstructured.Unstructured) []any {
	if live == nil || live.GetKind() != secretKind.Kind || object.KeyOf(live).Kind != secretKind {
		return nil
	}
	return valuesAt(live, field.Keys("data"))
}

func valuesAt(obj *unstructured.Unstructured, paths ...field.Path) (values []any) {
	for _, path := range paths {
		value, _ := path.Get(obj.Object)
		field.Leaves(value, func(_ field.Path, leaf any) { values = append(values, leaf) })
	}
	return values
}

// hideLiveSecrets extends the mask to what the instance's Secrets hold now. That need not
// be what the graph declares, and the walk need not have reached them.
func (a *Assessment) hideLiveSecrets(ctx context.Context) {
	var secrets []any
	var names []string
	note := func(live *unstructured.Unstructured) {
		secrets = append(secrets, SecretsIn(live)...)
	}
	for _, m := range a.Instance.Store.Members(ctx, a.Reach.Only(secretKind), Cached).Found {
		note(m.Live)
		names = append(names, m.Live.GetName())
	}
	if a.Walk != nil {
		for _, c := range a.Walk.Children {
			note(c.Live)
			names = append(names, c.Key.Name)
		}
	}
	a.Secrets = secrets
	if len(secrets) > 0 {
		a.Mask = a.Instance.hiding(a.Mask, func() []any { return secrets }, names...)
	}
}

// hideSecretsOf extends the mask to what is secret in members that no walk has seen.
func (a *Assessment) hideSecretsOf(members []Member) {
	in, members := a.Instance, slices.Clone(members)
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Live.GetName()
	}
	a.Mask = in.hiding(a.Mask, func() (values []any) {
		for _, m := range members {
			values = append(values, SecretsIn(m.Live)...)
			if node := in.nodeOf(m); node != nil {
				values = append(values, valuesAt(m.Live, node.Sensitive...)...)
			}
		}
		return values
	}, names...)
}

// MaskOfCRD extends a mask to the defaults and enums of the fields that are secret by a
// graph, in its CRD as that is and as it is to be. Other graphs add the fields that they make secret.
func MaskOfCRD(m mask.Mask, rgd *definition.Compiled, others ...*definition.Compiled) mask.Mask {
	paths, values := secretLiterals(rgd, others...)
	return m.WithFields(paths).WithRedactor(redact.New(func() ([]any, []string) { return values, nil }))
}

// secretLiterals returns where those defaults and enums are in the CRD, and their values.
func secretLiterals(rgd *definition.Compiled, others ...*definition.Compiled) (paths []field.Path, values []any) {
	secret := SecretFields(append(others, rgd)...)
	for _, version := range []*apiextensionsv1.CustomResourceDefinition{rgd.Graph.CRD(), rgd.CRDState.CRD} {
		if version == nil {
			continue
		}
		encoded := sync.OnceValue(func() *unstructured.Unstructured { return object.Wrap(crd.Encode(version)) })
		for _, literal := range crd.Literals(version) {
			if secret.Overlaps(literal.Field) {
				paths, values = append(paths, literal.At), append(values, valuesAt(encoded(), literal.At)...)
			}
		}
	}
	return paths, values
}

// SecretFields returns the fields of an instance that are secret by one of some graphs. These may be nil.
func SecretFields(by ...*definition.Compiled) *field.Index {
	var paths []field.Path
	for _, rgd := range by {
		if rgd != nil {
			paths = append(paths, rgd.Graph.Kind().Sensitive...)
		}
	}
	return field.NewIndex(paths)
}

// Quote masks another's free text, and makes it one line. With no graph to tell
// what is computed from the instance's Secrets, it withholds all of it.
func (a *Assessment) Quote(message string) string {
	if in := a.Instance; message != "" && in.Compiled.Graph == nil && in.handlesSecrets() && !in.BaseMask.ShowsSecrets() {
		return "(the message could quote a secret; see it with the definition in -f, or --show-secrets)"
	}
	return strings.Join(strings.Fields(a.Mask.Text(message)), " ")
}

// StatusMask is the assessment's mask for the instance's own status.
func (a *Assessment) StatusMask() mask.Mask {
	return a.Mask.WithTemplate(mask.Template{Sensitive: a.Instance.Compiled.Graph.Kind().Sensitive, HideDropped: a.Instance.handlesSecrets()})
}
