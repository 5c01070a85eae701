package tree

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// Overview summarizes the health of the selected instances. It writes nothing to the cluster.
func Overview(ctx context.Context, session *cluster.Session) (*api.Overview, error) {
	l, err := newLook(ctx, session, cluster.AlsoUnlisted)
	if err != nil {
		return nil, err
	}
	kro := make(chan api.KroHealth, 1)
	go func() { kro <- l.kro() }()
	reports := pace.Map(session.Options.Concurrency, l.fleet.Keys, func(key object.Key) report { return l.report(ctx, key) })

	overview := &api.Overview{Scope: l.fleet.Scope(), Graphs: l.graphs(reports), Instances: unhealthy(reports), Kro: <-kro}
	overview.KroVersions, overview.Unchecked = l.fleet.KroVersions(), l.below.Unchecked()
	var releases, presumed []string
	for _, r := range reports {
		if r.stale {
			overview.StaleInstances = append(overview.StaleInstances, r.health.Graph+" "+r.health.Instance)
		}
		if r.borrowed != nil {
			overview.Borrowed = append(overview.Borrowed, api.BorrowedInstance{Graph: r.health.Graph, Instance: r.health.Instance, Loan: *r.borrowed})
		}
		if r.presumed {
			presumed = append(presumed, r.health.Why)
		}
		if r.kroVersion != "" && !slices.Contains(releases, r.kroVersion) {
			releases = append(releases, r.kroVersion)
		}
	}
	overview.Stale = len(overview.StaleInstances)
	if len(releases) == 1 && overview.Kro.State == api.LivenessAlive {
		overview.Kro.Version = releases[0]
	}
	if len(presumed) > 0 {
		overview.Unchecked = append(overview.Unchecked, fmt.Sprintf("parts of %s, counted as ready by the stored status (%s)", phrase.Count(len(presumed), "instance"), presumed[0]))
	}
	return overview, ctx.Err()
}

// An instanceSummary is the part of an instance's tree that the overview needs.
type report struct {
	key      object.Key
	health   api.Unhealthy
	likeness string
	stale    bool
	borrowed *api.Loan
	// presumed is set if the instance counts as ready by its stored status, because the user may not read all its objects.
	presumed bool
	// kroVersion is the version of kro that reconciles the instance, if it can be detected.
	kroVersion string
}

func (r report) isWell() bool {
	return r.health.State == api.StateReady || r.health.State == api.StateSuspended
}

func (l *look) report(ctx context.Context, key object.Key) report {
	seen := newEvidence()
	t := l.build(ctx, key, seen)
	r := report{key: key, stale: t.Stale, borrowed: t.Borrowed, health: api.Unhealthy{Graph: t.Graph, Instance: t.Instance, State: t.State}}
	live := l.fleet.Live[key]
	if rgd := l.fleet.Graphs[key.Kind]; live != nil && t.State != api.StateSuspended && object.IsReconciled(live) {
		if r.presumed = !seen.inDoubt && assess.IsPresumedReady(t.State, live); r.presumed {
			r.health.State = api.StateReady
		}
		if detected := definition.DetectVersion(live); detected.KroVersion != nil && rgd.Definition.MayBeKros(live.GetLabels()) {
			r.kroVersion = detected.KroVersion.Name
		}
	}
	if r.isWell() && !r.presumed {
		return r
	}
	c := seen.causeOf(t)
	r.health.Why, r.likeness = c.text, c.likeness
	if live != nil {
		r.health.Since = cmp.Or(t.Deleted, diagnose.UnreadySince(live), c.since)
		if live.Object["status"] == nil {
			r.health.Since = cmp.Or(t.Deleted, t.Created)
		}
	}
	return r
}

// withoutNames replaces an instance's name and namespace with "*" wherever they are whole words in text.
func withoutNames(text string, key object.Key) string {
	for _, name := range []string{key.Name, key.Namespace} {
		if name != "" {
			text = regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).ReplaceAllLiteralString(text, "*")
		}
	}
	return text
}

func (l *look) graphs(reports []report) []api.GraphHealth {
	graphs := []api.GraphHealth{}
	for _, rgd := range l.fleet.Chosen {
		g := api.GraphHealth{Name: rgd.Name(), Kind: rgd.GroupKind().Kind, Revision: rgd.Definition.Revision()}
		g.State, g.Why = rgd.GraphState()
		if err := l.fleet.Unlisted[rgd.GroupKind()]; err != nil {
			g.Why = append(g.Why, "its instances are not visible: "+l.fleet.Session.Mask.Error(err))
		} else if rgd.CRDState.Served {
			g.Counts = map[api.State]int{api.StateReady: 0, api.StateWaiting: 0, api.StateFailed: 0, api.StateDrifted: 0}
		}
		for _, r := range reports {
			if r.key.Kind == rgd.GroupKind() && g.Counts != nil {
				g.Counts[r.health.State]++
			}
		}
		graphs = append(graphs, g)
	}
	slices.SortStableFunc(graphs, func(a, b api.GraphHealth) int { return cmp.Compare(a.Name, b.Name) })
	return graphs
}

// unhealthy returns the unhealthy instances, worst state first, with the instances that share a cause next to each other.
func unhealthy(reports []report) []api.Unhealthy {
	reports = slices.DeleteFunc(slices.Clone(reports), report.isWell)
	slices.SortStableFunc(reports, func(a, b report) int {
		return assess.CompareStates(b.health.State, a.health.State)
	})
	type sort struct {
		graph, likeness string
		state           api.State
	}
	listed, groups, last := []api.Unhealthy{}, map[sort]int{}, 0
	for _, r := range reports {
		// Try the key with the names too, because an instance's name may be a word that the cause contains anyway.
		verbatim, nameless := sort{r.health.Graph, r.likeness, r.health.State}, sort{r.health.Graph, withoutNames(r.likeness, r.key), r.health.State}
		r.health.Group = cmp.Or(groups[verbatim], groups[nameless], last+1)
		groups[verbatim], groups[nameless], last = r.health.Group, r.health.Group, max(last, r.health.Group)
		listed = append(listed, r.health)
	}
	slices.SortStableFunc(listed, func(a, b api.Unhealthy) int { return cmp.Compare(a.Group, b.Group) })
	return listed
}
