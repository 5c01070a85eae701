package tree

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
)

// Overview summarizes the health of the selected instances. It writes nothing to the cluster.
func Overview(ctx context.Context, session *cluster.Session) (*api.Overview, error) {
	kroRights := session.KroRights(ctx)
	kroRights.Prefetch(ctx)
	f, err := newForestBuilder(ctx, session, cluster.AlsoUnlisted)
	if err != nil {
		return nil, err
	}
	f.onlyCauses = true
	kro := make(chan api.KroHealth, 1)
	go func() { kro <- f.reconcilers.Kro() }()
	missingRights := pace.Map(session.Options.Concurrency, f.fleet.Chosen, func(rgd *definition.Compiled) string { return f.missingRights(ctx, kroRights, rgd) })
	summaries := pace.Map(session.Options.Concurrency, f.fleet.Keys, func(key object.Key) instanceSummary { return f.summarize(ctx, key) })

	overview := &api.Overview{Scope: f.fleet.Scope(), Graphs: f.graphs(summaries, missingRights), Instances: unhealthy(summaries), Kro: <-kro}
	overview.KroVersions, overview.Unchecked = f.fleet.KroVersions(), f.unchecked()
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
		overview.Unchecked = append(overview.Unchecked, fmt.Sprintf("parts of %s, counted as ready because the status says so (%s)", phrase.Count(len(presumed), "instance"), presumed[0]))
	}
	return overview, ctx.Err()
}

// Survey returns the selected instances, and why each one that is neither ready nor suspended is not.
func Survey(ctx context.Context, session *cluster.Session) (*cluster.Fleet, map[object.Key]api.Unhealthy, error) {
	f, err := newForestBuilder(ctx, session, cluster.OnlyValid)
	if err != nil {
		return nil, nil, err
	}
	f.onlyCauses = true
	unhealthy := map[object.Key]api.Unhealthy{}
	for _, r := range pace.Map(session.Options.Concurrency, f.fleet.Keys, func(key object.Key) instanceSummary { return f.summarize(ctx, key) }) {
		if !r.isHealthy() {
			unhealthy[r.key] = r.health
		}
	}
	return f.fleet, unhealthy, ctx.Err()
}

// An instanceSummary is the part of an instance's tree that the overview needs.
type instanceSummary struct {
	key      object.Key
	health   api.Unhealthy
	causes   []cause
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
		if r.presumed = !seen.uncertain && hasObjects(t) && assess.IsPresumedReady(t.State, live); r.presumed {
			r.health.State = api.StateReady
		}
		if definition.DetectVersion(live).KroVersion != nil && rgd.Definition.MayBeKros(live.GetLabels()) {
			r.kroVersion = rgd.Detect(ctx, f.fleet.Session.Catalog, live).Release()
		}
	}
	if r.isHealthy() && !r.presumed {
		return r
	}
	r.causes = seen.causesOf(t)
	c := r.causes[0]
	r.health.Why = c.text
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

// graphs returns the health of the chosen graphs. missingRights has an entry for each of them.
func (f *forestBuilder) graphs(summaries []instanceSummary, missingRights []string) []api.GraphHealth {
	graphs := []api.GraphHealth{}
	for i, rgd := range f.fleet.Chosen {
		g := api.GraphHealth{Name: rgd.Name(), Kind: rgd.GroupKind().Kind, Revision: rgd.Definition.Revision()}
		g.State, g.Why = rgd.GraphState()
		if err := f.fleet.Unlisted[rgd.GroupKind()]; err != nil {
			g.Why = append(g.Why, "its instances are not visible: "+f.fleet.Session.Mask.Error(err))
		} else if rgd.CRDState.Served {
			g.Counts = map[api.State]int{api.StateReady: 0, api.StateDegraded: 0, api.StateWaiting: 0, api.StateFailed: 0, api.StateDrifted: 0}
		}
		var instances []*unstructured.Unstructured
		for _, r := range summaries {
			if r.key.Kind == rgd.GroupKind() && g.Counts != nil {
				g.Counts[r.health.State]++
				instances = append(instances, f.fleet.Live[r.key])
			}
		}
		g.Revisions = revision.Count(rgd.Definition, instances)
		if stale := rgd.DescribeStaleCRD(); stale != "" {
			g.Why = append(g.Why, f.fleet.Session.Mask.Text(stale))
		}
		if missingRights[i] != "" {
			g.Why = append(g.Why, missingRights[i])
		}
		f.addAttendance(&g, rgd)
		graphs = append(graphs, g)
	}
	slices.SortStableFunc(graphs, func(a, b api.GraphHealth) int { return cmp.Compare(a.Name, b.Name) })
	return graphs
}

// addAttendance records who reconciles a graph that is kro's to serve, if kro is known not to be running.
func (f *forestBuilder) addAttendance(g *api.GraphHealth, rgd *definition.Compiled) {
	if f.reconcilers.Kro().State != api.LivenessDead {
		return
	}
	isKros, unserved := rgd.Definition.IsStored(), 0
	for key, live := range f.fleet.Live {
		if key.Kind == rgd.GroupKind() && rgd.Definition.MayBeStored(live.GetLabels()) {
			if isKros = true; !f.reconcilers.ReplicaServes(live) {
				unserved++
			}
		}
	}
	if !isKros {
		return
	}
	for _, replica := range f.reconcilers.Replicas() {
		if replica.Serves.HasGraph(rgd.GroupKind()) && !slices.Contains(g.Replicas, replica.Name) {
			g.Replicas = append(g.Replicas, replica.Name)
		}
	}
	switch {
	case len(g.Replicas) == 0:
		g.Unattended, g.Why = true, append(g.Why, "nothing reconciles it: kro is not running, and no replica of kubectl rgd reconcile holds a Lease for it")
	case unserved > 0:
		g.Unattended, g.Why = true, append(g.Why, fmt.Sprintf("nothing reconciles %d of its instances: kro is not running, and the replica %s does not select them", unserved, g.Replicas[0]))
	}
}

// unhealthy returns the unhealthy instances, worst state first, with the instances that share their main cause next to each other.
func unhealthy(summaries []instanceSummary) []api.Unhealthy {
	summaries = slices.DeleteFunc(slices.Clone(summaries), instanceSummary.isHealthy)
	// The groups are numbered from the worst state on, so each cause is listed on its own first.
	type occurrence struct{ instance, cause int }
	var occurrences []occurrence
	for i, r := range summaries {
		summaries[i].health.Causes = make([]api.RootCause, len(r.causes))
		for j := range r.causes {
			occurrences = append(occurrences, occurrence{i, j})
		}
	}
	slices.SortStableFunc(occurrences, func(a, b occurrence) int {
		return assess.CompareStates(summaries[b.instance].causes[b.cause].state, summaries[a.instance].causes[a.cause].state)
	})
	type sort struct {
		graph, groupKey string
		state           api.State
	}
	groups, last := map[sort]int{}, 0
	for _, at := range occurrences {
		r := summaries[at.instance]
		c := r.causes[at.cause]
		// Try the key with the names too, because an instance's name may be a word that the cause contains anyway.
		verbatim, nameless := sort{r.health.Graph, c.groupKey, c.state}, sort{r.health.Graph, withoutNames(c.groupKey, r.key), c.state}
		group := cmp.Or(groups[verbatim], groups[nameless], last+1)
		groups[verbatim], groups[nameless], last = group, group, max(last, group)
		r.health.Causes[at.cause] = api.RootCause{State: c.state, Why: c.text, Group: group}
	}
	listed := []api.Unhealthy{}
	for _, r := range summaries {
		r.health.Group = r.health.Causes[0].Group
		listed = append(listed, r.health)
	}
	slices.SortStableFunc(listed, func(a, b api.Unhealthy) int { return cmp.Compare(a.Group, b.Group) })
	return listed
}
