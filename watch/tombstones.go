package watch

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/recent"
)

// tombstoneLimit is how many deletions a watch may lag behind Forget before a forgotten object can briefly reappear.
const tombstoneLimit = 4096

// tombstones holds the UIDs of the objects that were passed to Forget. The hub's lock guards it.
type tombstones struct {
	// serials numbers the tombstones in order, from 1. A revoked tombstone has 0.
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

// revoke removes the tombstone of an object that a list returned, if it predates the list: since is last when the list began.
func (t *tombstones) revoke(uid types.UID, since uint64) {
	if serial, _ := t.serials.Get(uid); serial != 0 && serial <= since {
		t.serials.Put(uid, 0)
	}
}
