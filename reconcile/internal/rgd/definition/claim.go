package definition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A Claim is a name that only one RGD in a cluster can have.
type Claim struct {
	// What completes the sentence "two ResourceGraphDefinitions ...", and identifies the claim.
	What string
	at   field.Path
}

// Claims returns the definition's kind, its own name, and the names of its resource.
func (d *Definition) Claims() []Claim {
	h, kind := d.Header, field.Keys("spec", "schema", "kind")
	claims := []Claim{{fmt.Sprint("define the kind ", d.GroupKind()), kind}}
	if h.Name != "" {
		claims = append(claims, Claim{"have the name " + h.Name, object.MetadataPath("name")})
	}
	for _, name := range slices.Concat([]string{h.Plural, strings.ToLower(h.GVK.Kind)}, h.ShortNames) {
		claims = append(claims, Claim{fmt.Sprintf("need the resource name %s.%s", name, h.GVK.Group), kind})
	}
	return claims
}

// Collision returns the mistake of having two definitions in one cluster, or nil if they can both exist.
func (d *Definition) Collision(other *Definition) *api.Diagnostic {
	others := other.Claims()
	for _, claim := range d.Claims() {
		if slices.ContainsFunc(others, func(c Claim) bool { return c.What == claim.What }) {
			return new(Mistake(d.Document, claim.at, "two ResourceGraphDefinitions %s: this one, and %s at %s",
				claim.What, other.Header.Name, PositionOf(other.Document, claim.at, -1)))
		}
	}
	return nil
}
