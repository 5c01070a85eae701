package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A step sets one of its fields, or Expect with Mentions.
type step struct {
	RGD   []*harness.Object `json:"rgd"`
	Apply []*harness.Object `json:"apply"`
	Patch *struct {
		api.ObjectRef
		Subresource string          `json:"subresource"`
		Merge       json.RawMessage `json:"merge"`
	} `json:"patch"`
	Delete   *api.ObjectRef `json:"delete"`
	Expect   string         `json:"expect"`
	Mentions []string       `json:"mentions"`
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
	*harness.Sandbox
	recording map[string]checkpoint
	subject   harness.Subject
	// flags are given to every command.
	flags []string
	// ignored holds the annotations that are left out of the comparison.
	ignored []string
	// file holds the definitions that were last accepted.
	file string
	// lastRGD is the outcome of the last rgd step.
	lastRGD harness.Result
}

const cases = "testdata/conformance/"

func TestConformance(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(cases + "*.yaml")
	harness.Check(t, err)
	unpatched := map[string]json.RawMessage{}
	for _, path := range paths {
		unpatched[strings.TrimSuffix(filepath.Base(path), ".yaml")] = json.RawMessage("{}")
	}
	replayCases(t, unpatched, nil, "-A")
}

func TestConformanceWithKro094(t *testing.T) {
	t.Parallel()
	var patches map[string]json.RawMessage
	readCaseFile(t, cases+"kro-0.9.4.json", &patches)
	replayCases(t, patches, nil, "-A", "--kro-version=0.9.4")
}

func TestConformanceWithTheNextKro(t *testing.T) {
	t.Parallel()
	var patches map[string]json.RawMessage
	readCaseFile(t, cases+"kro-0.10.json", &patches)
	// The recorded build of kro differs from its release in these annotations.
	replayCases(t, patches, []string{nodePath, "internal.kro.run/patch-contributions"}, "-A", "--kro-version=0.10")
}

// replayCases runs each case against its recording under a JSON merge patch.
func replayCases(t *testing.T, patches map[string]json.RawMessage, ignored []string, flags ...string) {
	if len(patches) == 0 {
		t.Fatal("no cases")
	}
	// The cases have fixed names, so each run of them needs a new cluster.
	c := harness.PrivateCluster(t)
	for name, patch := range patches {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var scenario struct {
				Steps []step `json:"steps"`
			}
			r := &replay{Sandbox: c.SandboxIn(t, name), flags: slices.Clip(flags), ignored: ignored}
			readCaseFile(t, cases+name+".yaml", &scenario)
			var recorded json.RawMessage
			readCaseFile(t, cases+name+".expected.json", &recorded)
			patched, err := jsonpatch.MergePatch(recorded, patch)
			harness.Check(t, err)
			harness.Check(t, kjson.Unmarshal(patched, &r.recording))

			for i, step := range scenario.Steps {
				r.take(step)
				if t.Failed() {
					t.Fatalf("at step %d of %s%s.yaml %s", i+1, cases, name, step.Expect)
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
	harness.Check(t, err)
	harness.Check(t, kjson.Unmarshal(data, into))
}

func (r *replay) take(s step) {
	switch {
	case s.RGD != nil:
		r.define(s.RGD)
	case s.Apply != nil:
		for _, o := range s.Apply {
			r.Cluster.ApplyObject(r.T, r.NS, o)
		}
	case s.Patch != nil:
		r.Cluster.PatchObject(r.T, r.inNamespace(s.Patch.ObjectRef), s.Patch.Merge, strings.Fields(s.Patch.Subresource)...)
	case s.Delete != nil:
		r.Cluster.DeleteObject(r.T, r.inNamespace(*s.Delete))
	default:
		r.expect(s.Expect, s.Mentions)
	}
}

func (r *replay) inNamespace(ref api.ObjectRef) api.ObjectRef {
	if ref.Namespace == "" {
		ref.Namespace = r.NS
	}
	return ref
}

func (r *replay) define(rgds []*harness.Object) {
	var text []byte
	for _, rgd := range rgds {
		document, err := yaml.Marshal(rgd.Object)
		harness.Check(r.T, err)
		text = fmt.Appendf(text, "---\n%s", document)
	}
	file := filepath.Join(r.Dir, harness.UniqueName("graphs")+".yaml")
	harness.Check(r.T, os.WriteFile(file, text, 0o600))

	subject := r.subject.With(rgds)
	if r.file == "" {
		// There is no instance yet, and so no plan worth the time.
		r.lastRGD = r.Run(append([]string{"reconcile", "--once", "--timeout=20s", "-f", file}, r.flags...)...)
	} else {
		r.lastRGD, _ = r.ReconcileAsPlanned(subject, append(r.flags, "-f", file)...)
	}
	if r.lastRGD.Code != 2 {
		r.file, r.subject = file, subject
	}
}

func (r *replay) expect(label string, mentions []string) {
	want, ok := r.recording[label]
	if !ok {
		r.T.Fatalf("the recording has no checkpoint %q", label)
	}
	delete(r.recording, label)
	if want.Rejected {
		output := r.lastRGD.WantCode(2).Stdout + r.lastRGD.Stderr
		for _, word := range mentions {
			if !strings.Contains(output, word) {
				r.T.Errorf("the refusal does not mention %q:\n%s", word, r.lastRGD)
			}
		}
		return
	}
	if r.lastRGD.Code == 2 && r.file == "" {
		r.T.Fatalf("kro accepts this definition:\n%s", r.lastRGD)
	}

	run, got := r.ReconcileAsPlanned(r.subject, append(r.flags, "-f", r.file)...)
	if difference := differenceFrom(got, r.T, want, r.ignored); difference != "" {
		r.T.Errorf("checkpoint %q differs:\n%s\n%s", label, difference, run)
	}
	if codes := want.exitCodes(); !slices.Contains(codes, run.Code) {
		r.T.Errorf("checkpoint %q wants an exit code in %v:\n%s", label, codes, run)
	}
}

func (c checkpoint) exitCodes() []int {
	codes := []int{0}
	for _, instance := range c.Instances {
		if state, _, _ := unstructured.NestedString(instance, "status", "state"); state == "IN_PROGRESS" || state == "ERROR" {
			return []int{1}
		}
		if !harness.HasReadyCondition(instance) {
			codes = []int{0, 1}
		}
	}
	return codes
}
