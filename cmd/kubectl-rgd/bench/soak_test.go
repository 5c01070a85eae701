//go:build unix

package bench

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	soakMembers, warmUpEvents, soakEvents = 300, 20, 500
	// maxSoakGrowth is in MiB. A process that keeps something for each event grows by over 100 MiB.
	maxSoakGrowth = 20
)

// soakGraph has two references, each of which feeds half of the children.
func soakGraph() []byte {
	text := fmt.Appendf(nil, graphHeader, "crowd", "Crowd")
	for _, side := range []string{"left", "right"} {
		text = fmt.Appendf(text, `  - id: %[1]s
    externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}
  - id: %[1]sMembers
    forEach: [{i: "${lists.range(schema.spec.size)}"}]
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}-%[1]s-${string(i)}"}
      data: {greeting: "${%[1]s.data.greeting}"}
`, side)
	}
	return text
}

// BenchmarkSoak fails if a run grows while two references change in turn, in a field that no child reads.
func BenchmarkSoak(b *testing.B) {
	tabulate(func(results *table) {
		a := newArena(b, writeFile(b, "crowd.yaml", soakGraph()), "Crowd")
		defer a.stop()
		for _, side := range []string{"left", "right"} {
			a.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + side + `}, data: {greeting: hello}}`)
		}
		a.addInstances(0, 1, map[string]any{"size": int64(soakMembers / 2)})
		a.storeAndConverge()
		for _, command := range []string{"watch crowd", "reconcile crowd", "reconcile crowd/shop-0000 --borrow"} {
			p := start(b, a.command(*binary, strings.Fields(command+" -o json")...))
			p.awaitOutput(`"type":"Ready"`, 1)
			a.changeReferences(p, 0, warmUpEvents)
			warm := p.peakRSS()
			a.changeReferences(p, warmUpEvents, warmUpEvents+soakEvents)
			results.column("warm")(command, "%.0f MiB", warm)
			results.column(fmt.Sprint(soakEvents, " events later"))(command, "%.0f MiB", p.peakRSS())
			if growth := p.peakRSS() - warm; growth > maxSoakGrowth {
				b.Errorf("%s has grown by %.0f MiB", command, growth)
			}
			p.Kill()
		}
	})
}

// changeReferences causes the events numbered from first up to, and without, end. It waits until each has requeued the instance.
func (a *arena) changeReferences(p *process, first, end int) {
	for i := first; i < end; i++ {
		patch := fmt.Appendf(nil, `{"data":{"unread":"%d"}}`, i)
		must(a.configMaps.Patch(a.T.Context(), []string{"left", "right"}[i%2], types.MergePatchType, patch, metav1.PatchOptions{}))(a.T)
		p.awaitOutput(`"reason":"ReferenceChanged"`, i+1)
		time.Sleep(25 * time.Millisecond) // nothing shows the end of the pass, and one that saw two events would hide a leak
	}
}

// awaitOutput blocks until the process has printed a text n times.
func (p *process) awaitOutput(text string, n int) {
	for began := time.Now(); bytes.Count(must(os.ReadFile(p.log))(p.t), []byte(text)) < n; time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			p.t.Fatalf("%q was not printed %d times:\n%s", text, n, p.tail())
		}
	}
}
