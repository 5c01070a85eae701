package tree

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
)

// A cause is a one-line reason why an instance is unhealthy.
type cause struct {
	text string
	// groupKey is equal for instances that have the same problem, once their own names are removed from it.
	groupKey string
	// since is zero if the object at fault does not record when the problem began.
	since time.Time
	// specific is set if the cause says more than the ordinary wait of a rollout.
	specific bool
	// isFromBelow is set once the text names the descendant of a child that it is about.
	isFromBelow bool
}

func plainCause(text string) cause { return cause{text: text, groupKey: text} }

func (c cause) under(label, groupKey string) cause {
	c.text, c.groupKey = label+": "+c.text, groupKey+": "+c.groupKey
	return c
}

// mostSpecific returns the first specific cause, or else the first cause. causes must not be empty.
func mostSpecific(causes []cause) cause {
	return causes[max(slices.IndexFunc(causes, func(c cause) bool { return c.specific }), 0)]
}

// causeOf returns the root cause of an instance's state. Nodes are in dependency order, so an earlier cause is preferred.
func (s *evidence) causeOf(t api.InstanceTree) cause {
	var causes []cause
	for _, node := range t.Nodes {
		isAtFault := node.State == t.State || t.State == api.StateWaiting && node.State == api.StateDeleting
		if !isAtFault || !t.Deleted.IsZero() || t.State == api.StateUnserved {
			continue
		}
		for _, o := range node.Objects {
			if c := s.causeIn(o); o.State == node.State && c.text != "" && node.Collection {
				causes = append(causes, c.under(node.ID+": "+o.Object.String(), node.ID))
			} else if o.State == node.State && c.text != "" {
				causes = append(causes, c.under(node.ID, node.ID))
			}
		}
		if len(node.Why) > 0 {
			causes = append(causes, plainCause(node.Why[0]).under(node.ID, node.ID))
		}
	}
	if len(causes) == 0 || t.Stale && t.State == api.StateWaiting && !mostSpecific(causes).specific && !hasObjects(t) {
		return plainCause(strings.Join(t.Why, "; "))
	}
	return mostSpecific(causes)
}

func hasObjects(t api.InstanceTree) bool {
	return slices.ContainsFunc(t.Nodes, func(n api.NodeTree) bool {
		return !n.External && slices.ContainsFunc(n.Objects, func(o api.ObjectTree) bool { return !o.Created.IsZero() })
	})
}

// causeIn returns the deepest specific cause among an object and its descendants.
func (s *evidence) causeIn(o api.ObjectTree) cause {
	if o.Nested != nil && o.Nested.State == o.State && o.Deleted.IsZero() {
		return s.causeOf(*o.Nested).under(o.Object.String(), o.Object.Kind)
	}
	unhealthy := s.unhealthy[o.Object]
	own := cause{since: cmp.Or(o.Deleted, unhealthy.Since), specific: unhealthy.Text != "" && !unhealthy.Transient}
	switch {
	case len(o.Why) > 0:
		own.text = o.Why[len(o.Why)-1]
	case len(o.Changes) > 0:
		own.text = phrase.AndMore(strings.TrimSuffix(o.Changes[0].Path+" was changed by "+o.Changes[0].Manager, " by "), len(o.Changes))
	}
	own.groupKey = own.text
	if own.specific {
		own.groupKey = unhealthy.Reason
	} else if o.Warning != nil {
		own.text, own.groupKey, own.specific = own.text+"; "+o.Warning.Reason+": "+o.Warning.Message, o.Warning.Reason, true
	}

	var deeper []cause
	for _, owned := range o.Owned {
		c := s.causeIn(owned)
		if !c.isFromBelow {
			c = c.under(owned.Object.String(), owned.Object.Kind)
		}
		c.isFromBelow = true
		deeper = append(deeper, c)
	}
	if len(deeper) > 0 && mostSpecific(deeper).specific && o.State != api.StateDrifted {
		return mostSpecific(deeper)
	}
	return own
}
