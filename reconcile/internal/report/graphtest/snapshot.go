package graphtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// snapshots returns the files of the case's snapshots.
func (pc *preparedCase) snapshots() (paths []string) {
	for i, s := range pc.steps {
		if s.step.Expect != nil && s.step.Expect.Snapshot {
			paths = append(paths, pc.snapshotPath(i+1))
		}
	}
	return paths
}

func (pc *preparedCase) hasSnapshot() bool { return len(pc.snapshots()) > 0 }

// snapshotPath returns the file of a step's snapshot.
func (pc *preparedCase) snapshotPath(step int) string {
	return filepath.Join(api.SnapshotFolder(pc.source.position(nil).File), fmt.Sprintf("%s.%s.%d%s", slug(pc.test), slug(pc.name), step, api.SnapshotExt))
}

// maxSlug keeps file names within the length limit of file systems.
const maxSlug = 100

func slug(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	joined := strings.Join(words, "-")
	return strings.ToValidUTF8(joined[:min(len(joined), maxSlug)], "")
}

// snapshot returns the instance's status and its rendered children. Snapshots are meant to be committed,
// so it has only digests of secrets. It omits the conditions, whose messages depend on the version of this plugin.
func (run *caseRun) snapshot() []*unstructured.Unstructured {
	g, instance := run.cluster.Compiled().Graph, object.Identity(run.prepared.instance).Object
	if root, exists := run.cluster.Root(); exists && root.Object.Object["status"] != nil {
		status, _ := root.Object.Object["status"].(map[string]any)
		instance["status"] = field.Keys("conditions").Without(status)
	}
	base := mask.New(api.Options{}) // always mask, even with --show-secrets
	objects := []*unstructured.Unstructured{withDigests(base.WithFields(g.Kind().Sensitive), instance)}
	for _, c := range run.cluster.Children() {
		m := base.WithTemplate(mask.Template{Rendered: c.Rendered, Sensitive: c.Node.Sensitive})
		objects = append(objects, withDigests(m, c.Rendered))
	}
	return objects
}

// withDigests masks an object, and follows each placeholder with a digest of the hidden value, so that a change to it still shows.
// The digest is salted with the value's place, so that it neither reveals equal values nor can be looked up in a table.
func withDigests(m mask.Mask, content map[string]any) *unstructured.Unstructured {
	masked := m.Object(content)
	draft := field.Draft{Object: masked}
	field.Leaves(masked, func(at field.Path, shown any) {
		if hidden, _ := at.Get(content); shown == api.Masked {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%#v", object.Ref(object.Wrap(content)), at, hidden))
			draft.Set(at, fmt.Sprintf("%s sha256:%x", api.Masked, sum[:6]))
		}
	})
	return object.Wrap(draft.Object)
}

func (run *caseRun) checkSnapshot(at field.Path) error {
	opts, path, now := run.runner.opts, run.prepared.snapshotPath(run.result.Step), run.snapshot()
	saved, err := opts.Read(path)
	was, is := map[object.Key]any{}, map[object.Key]any{}
	for _, doc := range saved {
		was[object.KeyOf(doc.Object)] = doc.Object.Object
	}
	for _, o := range now {
		is[object.KeyOf(o)] = o.Object
	}
	either := maps.Clone(was)
	maps.Copy(either, is)
	changed := slices.DeleteFunc(object.SortedKeys(either), func(key object.Key) bool { return object.Digest(was[key]) == object.Digest(is[key]) })

	switch {
	case err == nil && len(changed) == 0:
	case opts.Update != nil && len(run.result.Failures) > 0: // never accept a snapshot of a failing step
	case opts.Update != nil:
		run.updated = append(run.updated, path)
		return opts.Update(path, now)
	case errors.Is(err, fs.ErrNotExist):
		run.fail(at, "the snapshot %s does not exist; pass --update to write it", path)
	case err != nil:
		run.fail(at, "%v; pass --update to write the snapshot again", err)
	default:
		for _, key := range changed {
			failure := run.fail(at, "%s differs from %s; pass --update to accept the change", api.ObjectRef{Kind: key.Kind.Kind, Name: key.Name}, path)
			failure.Expected, failure.Got = was[key], is[key]
		}
	}
	return nil
}
