package dialect

import "testing"

func nameOf(d *Dialect) string {
	if d == nil {
		return ""
	}
	return d.Name
}

func TestWhichRowAVersionPicks(t *testing.T) {
	for _, c := range []struct{ version, asFlag, asLabel string }{
		{"0.9", "0.9", ""},
		{"v0.9.3", "0.9", "0.9"},
		{"0.9.4", "0.9.4", "0.9.4"},
		{"v0.9.7", "0.9.4", "0.9.4"},
		{"v0.10.0-rc.1", "0.10", "0.10"},
		{"v0.10.2", "0.10", "0.10"},
		{"v0.11", "0.11", ""},
		{"v0.12.0", "", "0.11"},
		{"v0.8.5", "", ""},
		{"devel", "", ""},
	} {
		named, err := Named(c.version)
		if nameOf(named) != c.asFlag || (err != nil) != (c.asFlag == "") || nameOf(OfLabel(c.version)) != c.asLabel {
			t.Errorf("%s: got %q (%v) as a flag and %q as a label, want %q and %q", c.version, nameOf(named), err, nameOf(OfLabel(c.version)), c.asFlag, c.asLabel)
		}
	}
}
