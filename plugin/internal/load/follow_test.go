package load

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// follow starts following, and returns a function that waits for the reload
// whose names, or error, read as want.
func follow(t *testing.T, in Input, first string) (await func(want string), reloads <-chan api.Reload) {
	t.Helper()
	read, reloads := in.Follow(t.Context())
	if got := names(read.Documents); read.Err != nil || got != first {
		t.Fatalf("got %q, %v, want %q", got, read.Err, first)
	}
	return func(want string) {
		t.Helper()
		// On a slow machine a state between two steps can rest long enough to be read.
		for {
			select {
			case r := <-reloads:
				if names(r.Documents) == want || r.Err != nil && strings.HasPrefix(want, "error: ") && strings.Contains(r.Err.Error(), want[7:]) {
					return
				}
			case <-time.After(20 * time.Second):
				t.Fatalf("no reload with %q", want)
			}
		}
	}, reloads
}

func TestFollowFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := dir + "/out/app.yaml"
	put(t, path, thing("a"))
	await, _ := follow(t, Input{Paths: []string{path, "-"}, Stdin: strings.NewReader(thing("in"))}, "a in")

	put(t, path, thing("b"))
	await("b in")

	put(t, path+"~", thing("c"))
	must(t, os.Rename(path+"~", path))
	await("c in")

	put(t, path, "a: [")
	await("error: invalid YAML")

	must(t, os.RemoveAll(dir+"/out"))
	await("error: cannot be read")

	put(t, path, thing("d"))
	await("d in")
}

func TestFollowFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir+"/a.yaml", thing("a"))
	await, _ := follow(t, Input{Paths: []string{dir}, Recursive: true}, "a")

	put(t, dir+"/b.yaml", thing("b"))
	await("a b")

	put(t, dir+"/sub/deep/c.yaml", thing("c"))
	await("a b c")

	put(t, dir+"/sub/deep/c.yaml", thing("d"))
	await("a b d")

	must(t, os.Remove(dir+"/a.yaml"))
	await("b d")

	must(t, os.Rename(dir+"/sub", t.TempDir()+"/moved"))
	await("b")
}

// The kubelet updates a mount by swapping the link ..data.
func TestFollowMountedConfigMap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publish := func(name string) {
		put(t, dir+"/.."+name+"/app.yaml", thing(name))
		must(t, os.Symlink(".."+name, dir+"/..data_tmp"))
		must(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
	}
	publish("a")
	must(t, os.Symlink("..data/app.yaml", dir+"/app.yaml"))
	byFile, _ := follow(t, Input{Paths: []string{dir + "/app.yaml"}}, "a")
	byFolder, _ := follow(t, Input{Paths: []string{dir}, Recursive: true}, "a")
	for _, name := range []string{"b", "c"} {
		publish(name)
		byFile(name)
		byFolder(name)
	}
}

func TestFollowIgnoresUnchangedContent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir+"/a.yaml", thing("a"))
	_, reloads := follow(t, Input{Paths: []string{dir}}, "a")

	put(t, dir+"/a.tmp", thing("a"))
	must(t, os.Rename(dir+"/a.tmp", dir+"/a.yaml"))
	select {
	case r := <-reloads:
		t.Errorf("reloaded %q, %v", names(r.Documents), r.Err)
	case <-time.After(4 * debounceInterval):
	}
}

func TestFollowIsNotStarvedByABusyNeighbour(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir+"/a.yaml", thing("a"))
	await, _ := follow(t, Input{Paths: []string{dir}, Recursive: true}, "a")
	stopped := make(chan struct{})
	t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		for tick := time.Tick(debounceInterval / 10); t.Context().Err() == nil; <-tick {
			if err := os.WriteFile(dir+"/events.log", []byte("row"), 0o644); err != nil {
				t.Error(err)
			}
		}
	}()

	put(t, dir+"/a.yaml", thing("b"))
	await("b")
}

func TestFollowSeesAParentFolderReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(t, dir+"/repo/deploy/graphs/a.yaml", thing("a"))
	await, _ := follow(t, Input{Paths: []string{dir + "/repo/deploy/graphs"}}, "a")
	for _, name := range []string{"b", "c"} {
		put(t, dir+"/next/deploy/graphs/a.yaml", thing(name))
		must(t, os.Rename(dir+"/repo", dir+"/before-"+name))
		must(t, os.Rename(dir+"/next", dir+"/repo"))
		await(name)
	}
	put(t, dir+"/repo/deploy/graphs/a.yaml", thing("d"))
	await("d")
}

func TestFollowLeavesALinkedFolderAsTheSystemDoes(t *testing.T) {
	dir := t.TempDir()
	put(t, dir+"/real/app.yaml", thing("a"))
	must(t, os.Mkdir(dir+"/real/work", 0o700))
	must(t, os.Symlink("real/work", dir+"/link"))
	t.Chdir(dir + "/link")
	relative, _ := follow(t, Input{Paths: []string{"../app.yaml"}}, "a")
	absolute, _ := follow(t, Input{Paths: []string{dir + "/link/../app.yaml"}}, "a")
	put(t, dir+"/real/app.yaml", thing("b"))
	relative("b")
	absolute("b")
}

func TestInPlaceWriteIsProvisionalAtFirst(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/app.yaml"
	put(t, path, thing("a"))
	first, reloads := (&Input{Paths: []string{path}}).Follow(t.Context())
	if first.Outdated() {
		t.Error("outdated before any change")
	}
	put(t, path+"~", thing("b"))
	must(t, os.Rename(path+"~", path))
	if !first.Outdated() {
		t.Error("not outdated after a change")
	}
	if r := <-reloads; r.Provisional || r.Outdated() {
		t.Errorf("after a rename: got %+v", r)
	}

	began := time.Now()
	put(t, path, thing("c"))
	r := <-reloads
	for r.Provisional || r.Err != nil {
		r = <-reloads
	}
	if rested := time.Since(began); names(r.Documents) != "c" || rested < writeCompleteAfter {
		t.Errorf("got %q as final after %v", names(r.Documents), rested)
	}
}
