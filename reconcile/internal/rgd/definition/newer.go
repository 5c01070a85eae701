package definition

import (
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

const newer = "newer than this plugin"

// WhyUnsupported says why this plugin cannot tell what the graph asks of an instance although kro may run it, or returns "".
func (rgd *Compiled) WhyUnsupported() string { return rgd.unsupported }

// IsLeftToKro reports whether kro runs a graph that this plugin cannot, so that kro's own reports are all that says what is due.
func (rgd *Compiled) IsLeftToKro() bool {
	return rgd.unsupported != "" && rgd.Newest().Definition.isAccepted() && !rgd.Definition.IsInactive()
}

// whyFieldIsUnknown returns a message if the cluster's RGD has a field that this plugin does not know, or else "".
func (d *Definition) whyFieldIsUnknown() string {
	if at := graph.UnknownField(object.Unwrap(d.storedObject())); at != nil {
		return fmt.Sprintf("the ResourceGraphDefinition %s is %s: it has the field %s", d.OwnerName(), newer, at)
	}
	return ""
}

// excuseMistakes takes the mistakes in a spec that kro has accepted to mean that kro is newer than this plugin. They remain
// mistakes if the cluster has lost a kind or a field since then, or if only the kro version that the user asked for objects.
func (rgd *Compiled) excuseMistakes(subject string) {
	mistakes := slices.DeleteFunc(slices.Clone(rgd.problems), func(p graph.Problem) bool { return p.Warning || p.Refused || len(p.Lacking) > 0 })
	if len(mistakes) == 0 || slices.Contains(rgd.used, nil) {
		return
	}
	first := phrase.AndMore(mistakes[0].Path.String()+": "+mistakes[0].Message, len(mistakes))
	rgd.unsupported, rgd.problems = fmt.Sprintf("%s is %s: kro accepts it, but the plugin finds a mistake at %s", subject, newer, first), nil
}

// Replaces records the graph in force for a definition from a file that differs from it. It must be called before the RGD is shared.
func (rgd *Compiled) Replaces(baseline *Compiled) {
	if baseline.Graph != nil {
		rgd.baseline = baseline
	} else if rgd.unsupported == "" {
		rgd.unsupported = baseline.unsupported
	}
}
