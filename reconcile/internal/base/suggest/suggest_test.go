package suggest

import "testing"

func TestClosest(t *testing.T) {
	among := []string{"replicas", "name", "port", "part", "db", "x"}
	for word, want := range map[string]string{
		"replica":  "replicas",
		"REPLICAS": "replicas",
		"anme":     "name",
		"pert":     "part",
		"dbs":      "db",
		"y":        "",
		"":         "",
		"replicas": "",
		"selector": "",
	} {
		if got, ok := Closest(word, among); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %t, want %q", word, got, ok, want)
		}
	}
}
