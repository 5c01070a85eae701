package once

import (
	"errors"
	"sync/atomic"
	"testing"
)

func TestAFailureThatWasStartedIsKeptForOneGet(t *testing.T) {
	var m Memo[string, int32]
	var calls atomic.Int32
	compute := func() (int32, error) {
		if n := calls.Add(1); n > 1 {
			return n, nil
		}
		return 0, errors.New("not yet")
	}
	m.Start("a", compute)
	m.Start("a", compute)
	if _, err := m.Get("a", compute); err == nil || m.Has("a") {
		t.Errorf("got %v, want the first call's failure, which is then forgotten", err)
	}
	for range 2 {
		if got, err := m.Get("a", compute); got != 2 || err != nil {
			t.Errorf("got %d and %v, want the second call's value", got, err)
		}
	}
}
