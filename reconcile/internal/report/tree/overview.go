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
	f, err := newForestBuilder(ctx, session, cluster.AlsoUnlisted)
	if err != nil {
		return nil, err
	}
	kro := make(chan api.KroHealth, 1)
	go func() { kro <- f.kro() }()
	summaries := pace.Map(session.Options.Concurrency, f.fleet.Keys, func(key object.Key) instanceSummary { return f.summarize(ctx, key) })

	overview := &api.Overview{Scope: f.fleet.Scope(), Graphs: f.graphs(summaries), Instances: unhealthy(summaries), Kro: <-kro}
	overview.KroVersions, overview.Unchecked = f.fleet.KroVersions(), f.below.Unchecked()
	var versions, presumed []string
	for _, r := range summaries {
		if r.stale {
			overview.StaleInstances = append(overview.StaleInstances, r.health.Graph+" "+r.health.Instance)
		}
		if r.borrowed != nil {
			overview.Borrowed = append(overview.Borrowed, api.BorrowedInstance{Graph: r.health.Graph, Instance: r.health.Instance, Loan: *r.borrowed})
		}
		if r.presumed {
			presumed = append(presumed, r.health.Why)
		}
		if r.kroVersion != "" && !slices.Contains(versions, r.kroVersion) {
			versions = append(versions, r.kroVersion)
		}
	}
	overview.Stale = len(overview.StaleInstances)
	if len(versions) == 1 && overview.Kro.State == api.LivenessAlive {
		overview.Kro.Version = versions[0]
	}
	if len(presumed) > 0 {
		overview.Unchecked = append(overview.Unchecked, fmt.Sprintf("parts of %s, counted as ready by the stored status (%s)", phrase.Count(len(presumed), "instance"), presumed[0]))
	}
	return overview, ctx.Err()
}

// An instanceSummary is the part of an instance's tree that the overview needs.
type instanceSummary struct {
	key      object.Key
	health   api.Unhealthy
	groupKey string
	stale    bool
	borrowed *api.Loan
	// presumed is set if the instance counts as ready by its stored status, because the user may not read all its objects.
	presumed bool
	// kroVersion is the version of kro that reconciles the instance, if it can be detected.
	kroVersion string
}

func (r instanceSummary) isHealthy() bool {
	return r.health.State == api.StateReady || r.health.State == api.StateSuspended
}

func (f *forestBuilder) summarize(ctx context.Context, key object.Key) instanceSummary {
	seen := newEvidence()
	t := f.build(ctx, key, seen)
	r := instanceSummary{key: key, stale: t.Stale, borrowed: t.Borrowed, health: api.Unhealthy{Graph: t.Graph, Instance: t.Instance, State: t.State}}
	live := f.fleet.Live[key]
	if rgd := f.fleet.Graphs[key.Kind]; live != nil && t.State != api.StateSuspended && object.IsReconciled(live) {
		if r.presumed = !seen.uncertain && assess.IsPresumedReady(t.State, live); r.presumed {
			r.health.State = api.StateReady
		}
		if detected := definition.DetectVersion(live); detected.KroVersion != nil && rgd.Definition.MayBeKros(live.GetLabels()) {
			r.kroVersion = detected.KroVersion.Name
		}
	}
	if r.isHealthy() && !r.presumed {
		return r
	}
	c := seen.causeOf(t)
	r.health.Why, r.groupKey = c.text, c.groupKey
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

func (f *forestBuilder) graphs(summaries []instanceSummary) []api.GraphHealth {
	graphs := []api.GraphHealth{}
	for _, rgd := range f.fleet.Chosen {
		g := api.GraphHealth{Name: rgd.Name(), Kind: rgd.GroupKind().Kind, Revision: rgd.Definition.Revision()}
		g.State, g.Why = rgd.GraphState()
		if err := f.fleet.Unlisted[rgd.GroupKind()]; err != nil {
			g.Why = append(g.Why, "its instances are not visible: "+f.fleet.Session.Mask.Error(err))
		} else if rgd.CRDState.Served {
			g.Counts = map[api.State]int{api.StateReady: 0, api.StateWaiting: 0, api.StateFailed: 0, api.StateDrifted: 0}
		}
		for _, r := range summaries {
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
func unhealthy(summaries []instanceSummary) []api.Unhealthy {
	summaries = slices.DeleteFunc(slices.Clone(summaries), instanceSummary.isHealthy)
	slices.SortStableFunc(summaries, func(a, b instanceSummary) int {
		return assess.CompareStates(b.health.State, a.health.State)
	})
	type sort struct {
		graph, groupKey string
		state           api.State
	}
	listed, groups, last := []api.Unhealthy{}, map[sort]int{}, 0
	for _, r := range summaries {
		// Try the key with the names too, because an instance's name may be a word that the cause contains anyway.
		verbatim, nameless := sort{r.health.Graph, r.groupKey, r.health.State}, sort{r.health.Graph, withoutNames(r.groupKey, r.key), r.health.State}
		r.health.Group = cmp.Or(groups[verbatim], groups[nameless], last+1)
		groups[verbatim], groups[nameless], last = r.health.Group, r.health.Group, max(last, r.health.Group)
		listed = append(listed, r.health)
	}
	slices.SortStableFunc(listed, func(a, b api.Unhealthy) int { return cmp.Compare(a.Group, b.Group) })
	return listed
}
