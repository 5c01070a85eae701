package rollout

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestWhereTheWavesEnd(t *testing.T) {
	for _, c := range []struct {
		waves        string
		total, moved int
		want         string
	}{
		{"1,10%,50%,100%", 200, 0, "[1 20 100 200]"},
		{"1,10%,50%", 15, 0, "[1 2 8]"},
		{"1,10%,50%", 2, 0, "[1]"},
		{"5,10%,40", 30, 0, "[5 30]"},
		{"1,10%,50%", 200, 20, "[20 100]"},
		{"1,10%,50%", 200, 33, "[33 100]"},
		{"1", 200, 33, "[33]"},
	} {
		var sizes []intstr.IntOrString
		for word := range strings.SplitSeq(c.waves, ",") {
			sizes = append(sizes, intstr.Parse(word))
		}
		if got := fmt.Sprint(waveEnds(sizes, c.total, c.moved)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
