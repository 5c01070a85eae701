package load

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

const (
	// stillFor is how long the files must rest before they are read again.
	stillFor = 100 * time.Millisecond
	// maxLinks ends the resolution of a loop of symbolic links.
	maxLinks = 40
)

// Follow is [Input.Read], and then delivers the input again each time that its
// content changes, until the context ends. The channel is never closed. The
// Input belongs to Follow from then on, and Warn is called from its goroutine.
func (in *Input) Follow(ctx context.Context) ([]reconcile.Document, <-chan reconcile.Reload, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		in.warn(reconcile.Diagnostic{Message: "changes to the files will not be noticed: " + err.Error()})
		documents, err := in.Read(ctx)
		return documents, nil, err
	}
	f := &follower{in: in, watcher: watcher, refused: map[string]bool{}}
	f.last = f.scan(ctx)
	first := f.reload(f.last)
	if first.Err != nil {
		_ = watcher.Close()
		return nil, nil, first.Err
	}
	reloads := make(chan reconcile.Reload)
	go f.run(ctx, reloads)
	return first.Documents, reloads, nil
}

// A follower watches folders, not files, since editors replace files.
type follower struct {
	in      *Input
	watcher *fsnotify.Watcher
	last    snapshot

	// These hold real paths. An event counts if it is about one of names, or
	// about a manifest or subfolder in one of folders.
	names, folders   map[string]bool
	watched, refused map[string]bool
}

// A snapshot is the raw input at one moment.
type snapshot struct {
	files []file
	err   error
}

func (s snapshot) equal(other snapshot) bool {
	if s.err != nil || other.err != nil {
		return s.err != nil && other.err != nil && s.err.Error() == other.err.Error()
	}
	return slices.EqualFunc(s.files, other.files, func(a, b file) bool {
		return a.name == b.name && bytes.Equal(a.data, b.data)
	})
}

func (f *follower) run(ctx context.Context, reloads chan<- reconcile.Reload) {
	defer func() { _ = f.watcher.Close() }()
	var (
		still   <-chan time.Time
		deliver chan<- reconcile.Reload // nil unless next is waiting
		next    reconcile.Reload
	)
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-f.watcher.Events:
			if f.concerns(event) {
				still = time.After(stillFor)
			}
		case <-f.watcher.Errors: // events may have been lost
			still = time.After(stillFor)
		case <-still:
			now := f.scan(ctx)
			if f.disturbed() {
				still = time.After(stillFor)
			} else if !now.equal(f.last) {
				f.last, next, deliver = now, f.reload(now), reloads
			}
		case deliver <- next:
			deliver = nil
		}
	}
}

// disturbed reports whether a write began while the files were being read.
func (f *follower) disturbed() bool {
	for {
		select {
		case event := <-f.watcher.Events:
			if f.concerns(event) {
				return true
			}
		default:
			return false
		}
	}
}

func (f *follower) reload(s snapshot) reconcile.Reload {
	if s.err != nil {
		return reconcile.Reload{Err: s.err}
	}
	documents, err := f.in.parse(s.files)
	return reconcile.Reload{Documents: documents, Err: err}
}

// concerns keeps a busy neighbour, such as a log file, from postponing a reload for ever.
func (f *follower) concerns(event fsnotify.Event) bool {
	name := filepath.Clean(event.Name)
	switch {
	case f.names[name] || f.watched[name]:
		return true
	case !f.folders[filepath.Dir(name)] || isHidden(name):
		return false
	}
	return isManifest(name) || f.in.Recursive && event.Has(fsnotify.Create) && isSpecial(name)
}

// scan reads the input, and watches each part of it before it is read.
func (f *follower) scan(ctx context.Context) snapshot {
	f.names, f.folders, f.watched = map[string]bool{}, map[string]bool{}, map[string]bool{}
	files, err := f.in.collect(ctx, f.observe)
	for _, folder := range f.watcher.WatchList() {
		if !f.watched[folder] {
			_ = f.watcher.Remove(folder) // fails if the folder is gone
		}
	}
	return snapshot{files: files, err: err}
}

func (f *follower) observe(path string, isFolder bool) {
	// A link may be swapped before its folder is watched, so look until nothing is new.
	for fresh := true; fresh; {
		fresh = false
		for _, name := range route(path) {
			if !f.names[name] {
				f.names[name], fresh = true, true
				f.watch(filepath.Dir(name))
			}
		}
	}
	if isFolder {
		folder := realPath(path)
		f.folders[folder] = true
		f.watch(folder)
	}
}

func (f *follower) watch(folder string) {
	if f.watched[folder] {
		return
	}
	f.watched[folder] = true
	err := f.watcher.Add(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !f.refused[folder] {
		f.refused[folder] = true
		f.in.warn(*mistake(reconcile.Position{File: folder}, "changes in this folder will not be noticed: "+err.Error(), ""))
	}
}

// route returns the folder entries that decide what a path means: each symbolic
// link on the way, and then the target or the first part of it that is missing.
func route(path string) []string {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil
	}
	var names []string
	for range maxLinks {
		name, rest := firstLink(path)
		names = append(names, name)
		target, err := os.Readlink(name)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(name), target)
		}
		path = filepath.Join(target, rest)
	}
	return names
}

// firstLink cuts an absolute path after its first part that is a link or is
// missing, or else at its end.
func firstLink(path string) (name, rest string) {
	const separator = string(filepath.Separator)
	name = filepath.VolumeName(path) + separator
	rest = strings.TrimPrefix(path, name)
	for rest != "" {
		var part string
		part, rest, _ = strings.Cut(rest, separator)
		name = filepath.Join(name, part)
		if info, err := os.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			break
		}
	}
	return name, rest
}
