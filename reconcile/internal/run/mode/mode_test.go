package mode

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestOptionsGiveTheMode(t *testing.T) {
	for name, c := range map[string]struct {
		opts api.RunOptions
		want Mode
	}{
		"watch":              {api.RunOptions{}, Serve},
		"reconcile once":     {api.RunOptions{Apply: true, Once: true}, Serve},
		"borrow":             {api.RunOptions{Apply: true, Borrow: true}, Borrow},
		"borrow and keep":    {api.RunOptions{Apply: true, Borrow: true, Keep: true}, Borrow},
		"hand back":          {api.RunOptions{Apply: true, HandBack: true}, HandBack},
		"delete":             {api.RunOptions{Apply: true, Delete: &api.Deletion{}}, Delete},
		"delete, dry run":    {api.RunOptions{Delete: &api.Deletion{}}, Delete},
		"delete with CRD":    {api.RunOptions{Apply: true, Delete: &api.Deletion{CRD: true}}, Delete},
		"delete with orphan": {api.RunOptions{Apply: true, Delete: &api.Deletion{Orphan: true}}, Orphan},
	} {
		if got := Of(c.opts); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

// pass.Run compares whole modes, so two modes with the same fields would run the same pass.
func TestModesDiffer(t *testing.T) {
	seen := map[Mode]string{}
	for name, m := range map[string]Mode{"Serve": Serve, "Borrow": Borrow, "HandBack": HandBack, "Delete": Delete, "Orphan": Orphan} {
		if other, found := seen[m]; found {
			t.Errorf("%s equals %s", name, other)
		}
		seen[m] = name
	}
}
