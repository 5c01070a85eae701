package recent

import "testing"

func TestKeepsWhatIsUsedAndDropsTheRest(t *testing.T) {
	const limit = 10
	m := New[int, int](limit)
	m.Put(-1, 7)
	for n := range 100 {
		m.Put(n, n)
		if value, ok := m.Get(-1); !ok || value != 7 {
			t.Fatalf("lost a key in use after %d others", n)
		}
		if size := len(m.young) + len(m.old); size > 2*limit {
			t.Fatalf("holds %d keys", size)
		}
	}
	if _, ok := m.Get(0); ok {
		t.Error("kept the oldest key")
	}
}
