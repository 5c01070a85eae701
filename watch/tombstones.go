package watch

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/recent"
)

// tombstoneLimit is how many deletions a watch may lag behind Forget without
// showing one of those objects again for a moment.
const tombstoneLimit = 4096

// tombstones remember the objects that were said to be gone. The hub's lock guards them.
type tombstones struct {
	// serials numbers them from 1. One that was lifted has 0.
	serials *recent.Map[types.UID, uint64]
	last    uint64
}

func newTombstones() *tombstones {
	return &tombstones{serials: recent.New[types.UID, uint64](tombstoneLimit)}
}

func (t *tombstones) add(uid types.UID) {
	t.last++
	t.serials.Put(uid, t.last)
}

func (t *tombstones) has(uid types.UID) bool {
	serial, _ := t.serials.Get(uid)
	return serial != 0
}

// revoke takes the server's word that an object exists, from a list that began when last was since.
func (t *tombstones) revoke(uid types.UID, since uint64) {
	if serial, _ := t.serials.Get(uid); serial != 0 && serial <= since {
		t.serials.Put(uid, 0)
	}
}
