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

// MaskOf extends m with the values that the graph makes secret in the given states of an instance. It
// reads no live child. It ignores a nil state and an RGD without a graph.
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

// Mask returns a mask for the secrets that are known without a read. If the instance owns a Secret and
// there is no graph to say which fields feed it, the mask hides every string in the spec.
func (in Instance) Mask(ctx context.Context) mask.Mask {
	m := in.maskKnownSecrets()
	switch {
	case in.Compiled.Graph != nil:
		return m.WithRedactor(MaskOf(ctx, in.BaseMask, in.Compiled, in.Object).Text)
	case in.handlesSecrets():
		return in.maskValues(m, func() []any { return valuesAt(in.Object, field.Keys("spec")) })
	}
	return m
}

func (in Instance) maskKnownSecrets() mask.Mask {
	var names []string
	if len(in.Secrets) > 0 {
		for _, key := range in.Known {
			names = append(names, key.Name)
		}
	}
	return in.maskValues(in.BaseMask, func() []any { return in.Secrets }, names...)
}

// maskValues extends m to hide some values. It calls values only when the mask is first used on a text.
func (in Instance) maskValues(m mask.Mask, values func() []any, names ...string) mask.Mask {
	return m.WithRedactor(redact.New(func() ([]any, []string) {
		return values(), append(names, in.Object.GetName(), in.Object.GetNamespace())
	}))
}

// SecretsIn returns the data values of live if it is a Secret, and otherwise nil. live may be nil.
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

// hideLiveSecrets extends the mask with the current contents of the instance's Secrets. These may
// differ from what the graph declares, and the walk may not have reached them.
func (a *Assessment) hideLiveSecrets(ctx context.Context) {
	var secrets []any
	var names []string
	for _, m := range a.Instance.Store.Members(ctx, a.Reach.Only(secretKind), Cached).Found {
		secrets, names = append(secrets, SecretsIn(m.Live)...), append(names, m.Live.GetName())
	}
	if a.Walk != nil {
		for _, c := range a.Walk.Children {
			secrets, names = append(secrets, SecretsIn(c.Live)...), append(names, c.Key.Name)
		}
	}
	a.Secrets = secrets
	if len(secrets) > 0 {
		a.Mask = a.Instance.maskValues(a.Mask, func() []any { return secrets }, names...)
	}
}

// hideSecretsOf extends the mask with the secret values in members that no walk has seen.
func (a *Assessment) hideSecretsOf(members []Member) {
	in, members := a.Instance, slices.Clone(members)
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Live.GetName()
	}
	a.Mask = in.maskValues(a.Mask, func() (values []any) {
		for _, m := range members {
			values = append(values, SecretsIn(m.Live)...)
			if node := in.nodeOf(m); node != nil {
				values = append(values, valuesAt(m.Live, node.Sensitive...)...)
			}
		}
		return values
	}, names...)
}

// MaskOfCRD extends m to hide the defaults and enums of secret fields, in both the live and the
// desired CRD. A field is secret if rgd or any of the others makes it so.
func MaskOfCRD(m mask.Mask, rgd *definition.Compiled, others ...*definition.Compiled) mask.Mask {
	paths, values := secretLiterals(rgd, others...)
	return m.WithFields(paths).WithRedactor(redact.New(func() ([]any, []string) { return values, nil }))
}

// secretLiterals returns the paths in the CRD, and the values, of the defaults and enums of secret fields.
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

// SecretFields returns the instance fields that any of the RGDs makes secret. It ignores nil RGDs.
func SecretFields(by ...*definition.Compiled) *field.Index {
	var paths []field.Path
	for _, rgd := range by {
		if rgd != nil {
			paths = append(paths, rgd.SensitiveFields()...)
		}
	}
	return field.NewIndex(paths)
}

// Quote masks a message that another controller wrote, and joins it into one line. It withholds the whole
// message if the instance owns Secrets and there is no graph to say which values are computed from them.
func (a *Assessment) Quote(message string) string {
	if in := a.Instance; message != "" && in.Compiled.Graph == nil && in.handlesSecrets() && !in.BaseMask.ShowsSecrets() {
		return "(message hidden, because it may contain a secret; give the RGD with -f, or pass --show-secrets)"
	}
	return strings.Join(strings.Fields(a.Mask.Text(message)), " ")
}

// StatusMask returns the mask for the instance's own status.
func (a *Assessment) StatusMask() mask.Mask {
	return a.Mask.WithTemplate(mask.Template{Sensitive: a.Instance.Compiled.Graph.Kind().Sensitive, HideDropped: a.Instance.handlesSecrets()})
}
