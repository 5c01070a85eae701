package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLayOutFollowsColoursAndWraps(t *testing.T) {
	long := strings.Repeat("x", pictureColumns-12)
	spans, rows := layOut("\x1b[32mReady\x1b[0m   first " + long + "\nnext")
	want := []span{
		{0, 0, palette["32"], "Ready"},
		{0, 5, "", "   first "},
		{1, 8, "", long},
		{2, 0, "", "next"},
	}
	if diff := cmp.Diff(want, spans, cmp.AllowUnexported(span{})); diff != "" || rows != 3 {
		t.Errorf("%d rows, want 3; spans (-want +got):\n%s", rows, diff)
	}
}
