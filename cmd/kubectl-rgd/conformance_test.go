package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// A step sets one of its fields, or Expect with Mentions.
type step struct {
	RGD   []*object `json:"rgd"`
	Apply []*object `json:"apply"`
	Patch *struct {
		reconcile.ObjectRef
		Subresource string          `json:"subresource"`
		Merge       json.RawMessage `json:"merge"`
	} `json:"patch"`
	Delete   *reconcile.ObjectRef `json:"delete"`
	Expect   string               `json:"expect"`
	Mentions []string             `json:"mentions"`
}

// A checkpoint is what kro had done at one expect step.
type checkpoint struct {
	Rejected  bool                      `json:"rejected"`
	CRDs      map[string]map[string]any `json:"crds"`
	Instances map[string]map[string]any `json:"instances"`
	Children  map[string]map[string]any `json:"children"`
}

// A replay is one case under way.
type replay struct {
	*sandbox
	recording map[string]checkpoint
	subject   subject
	// file holds the definitions that were last accepted.
	file string
	// lastRGD is the outcome of the last rgd step.
	lastRGD result
}

func TestConformance(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/conformance/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	// The cases have fixed names, so each run of them needs a new cluster.
	c := privateCluster(t)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var scenario struct {
				Steps []step `json:"steps"`
			}
			r := &replay{sandbox: c.sandboxIn(t, name)}
			readCaseFile(t, path, &scenario)
			readCaseFile(t, strings.TrimSuffix(path, ".yaml")+".expected.json", &r.recording)
			for i, step := range scenario.Steps {
				if r.take(step); t.Failed() {
					t.Fatalf("at step %d of %s %s", i+1, path, step.Expect)
				}
			}
			if len(r.recording) > 0 {
				t.Errorf("%d checkpoints were never reached", len(r.recording))
			}
		})
	}
}

func readCaseFile(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil && filepath.Ext(path) == ".yaml" {
		data, err = yaml.YAMLToJSON(data)
	}
	check(t, err)
	check(t, kjson.Unmarshal(data, into))
}

func (r *replay) take(s step) {
	switch {
	case s.RGD != nil:
		r.define(s.RGD)
	case s.Apply != nil:
		for _, o := range s.Apply {
			r.cluster.applyObject(r.t, r.ns, o)
		}
	case s.Patch != nil:
		r.cluster.patchObject(r.t, r.inNamespace(s.Patch.ObjectRef), s.Patch.Merge, strings.Fields(s.Patch.Subresource)...)
	case s.Delete != nil:
		r.cluster.deleteObject(r.t, r.inNamespace(*s.Delete))
	default:
		r.expect(s.Expect, s.Mentions)
	}
}

func (r *replay) inNamespace(ref reconcile.ObjectRef) reconcile.ObjectRef {
	if ref.Namespace == "" {
		ref.Namespace = r.ns
	}
	return ref
}

func (r *replay) define(rgds []*object) {
	var text []byte
	for _, rgd := range rgds {
		document, err := yaml.Marshal(rgd.Object)
		check(r.t, err)
		text = fmt.Appendf(text, "---\n%s", document)
	}
	file := filepath.Join(r.dir, uniqueName("graphs")+".yaml")
	check(r.t, os.WriteFile(file, text, 0o600))

	subject := r.subject.with(rgds)
	if r.file == "" {
		// There is no instance yet, and so no plan worth the time.
		r.lastRGD = r.run("reconcile", "--once", "--timeout=20s", "-A", "-f", file)
	} else {
		r.lastRGD, _ = r.reconcileAsPlanned(subject, "-A", "-f", file)
	}
	if r.lastRGD.code != 2 {
		r.file, r.subject = file, subject
	}
}

func (r *replay) expect(label string, mentions []string) {
	want, ok := r.recording[label]
	if !ok {
		r.t.Fatalf("the recording has no checkpoint %q", label)
	}
	delete(r.recording, label)
	if want.Rejected {
		output := r.lastRGD.wantCode(2).stdout + r.lastRGD.stderr
		for _, word := range mentions {
			if !strings.Contains(output, word) {
				r.t.Errorf("the refusal does not mention %q:\n%s", word, r.lastRGD)
			}
		}
		return
	}
	if r.lastRGD.code == 2 && r.file == "" {
		r.t.Fatalf("kro accepts this definition:\n%s", r.lastRGD)
	}

	run, got := r.reconcileAsPlanned(r.subject, "-A", "-f", r.file)
	if difference := got.differenceFrom(r.t, want); difference != "" {
		r.t.Errorf("checkpoint %q differs:\n%s\n%s", label, difference, run)
	}
	if codes := want.exitCodes(); !slices.Contains(codes, run.code) {
		r.t.Errorf("checkpoint %q wants an exit code in %v:\n%s", label, codes, run)
	}
}

func (c checkpoint) exitCodes() []int {
	codes := []int{0}
	for _, instance := range c.Instances {
		if state, _, _ := unstructured.NestedString(instance, "status", "state"); state == "IN_PROGRESS" || state == "ERROR" {
			return []int{1}
		}
		if !hasReadyCondition(instance) {
			codes = []int{0, 1}
		}
	}
	return codes
}

func hasReadyCondition(instance map[string]any) bool {
	return slices.ContainsFunc(mapsAt(instance, "status", "conditions"), func(condition map[string]any) bool {
		return condition["type"] == "Ready" && condition["status"] == "True"
	})
}

// mapsAt returns the mappings in the list at that path, uncopied.
func mapsAt(o map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	items, _ := value.([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}
