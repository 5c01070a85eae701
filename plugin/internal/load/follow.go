package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	// debounceInterval is how long the files must stay unchanged before they are read again. writeCompleteAfter is how long after an
	// in-place write a file is assumed to be complete. Until then, a reload is provisional.
	debounceInterval   = 100 * time.Millisecond
	writeCompleteAfter = 2 * time.Second
)

// Follow reads the input, and then sends a reload each time its content changes, until the context is cancelled. The channel is
// never closed. It is nil if the first read fails or the files cannot be watched. The caller must not use the Input afterwards, and
// Warn is called from Follow's goroutine.
func (in *Input) Follow(ctx context.Context) (first api.Reload, reloads <-chan api.Reload) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		in.warn(api.Diagnostic{Message: "changes to the files will not be noticed: " + err.Error()})
		first.Documents, first.Err = in.Read(ctx)
		return first, nil
	}
	f := &follower{in: in, watcher: watcher, unwatchable: map[string]bool{}, missed: make(chan struct{}, 1)}
	f.last = f.scan(ctx)
	if first = f.reload(ctx, f.last); first.Err != nil {
		_ = watcher.Close()
		return first, nil
	}
	delivered := make(chan api.Reload)
	go f.run(ctx, delivered)
	return first, delivered
}

// A follower watches folders, not files, since editors replace files.
type follower struct {
	in      *Input
	watcher *fsnotify.Watcher
	last    snapshot
	// missed is signalled when Outdated finds a change for which there may have been no event.
	missed chan struct{}
	// written is when a file was last written in place.
	written time.Time

	// These sets hold resolved paths. An event is relevant if it is about one of names, or about a manifest or subfolder in one of
	// folders. unwatchable holds the folders for which a warning has been given.
	names, folders       map[string]bool
	watched, unwatchable map[string]bool
}

// A snapshot is the raw input at one moment.
type snapshot struct {
	collection
	err error
}

func (s snapshot) equal(other snapshot) bool {
	if s.err != nil || other.err != nil {
		return s.err != nil && other.err != nil && s.err.Error() == other.err.Error()
	}
	return slices.Equal(s.charts, other.charts) && slices.EqualFunc(s.files, other.files, func(a, b file) bool {
		return a.name == b.name && bytes.Equal(a.data, b.data)
	})
}

func (f *follower) run(ctx context.Context, reloads chan<- api.Reload) {
	defer func() { _ = f.watcher.Close() }()
	var (
		debounce, writeComplete <-chan time.Time
		deliver                 chan<- api.Reload // nil unless next is waiting to be sent
		next                    api.Reload
	)
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-f.watcher.Events:
			if f.recordEvent(event) {
				debounce = time.After(debounceInterval)
			}
		case <-f.watcher.Errors: // events may have been lost
			f.written, debounce = time.Now(), time.After(debounceInterval)
		case <-f.missed:
			debounce = cmp.Or(debounce, time.After(debounceInterval))
		case <-writeComplete:
			debounce = cmp.Or(debounce, time.After(0))
		case <-debounce:
			now := f.scan(ctx)
			debounce = nil
			if f.hasPendingEvent() {
				debounce = time.After(debounceInterval)
				continue
			}
			remaining := writeCompleteAfter - time.Since(f.written)
			switch {
			case !now.equal(f.last):
				f.last, next, deliver = now, f.reload(ctx, now), reloads
				next.Provisional = remaining > 0 && next.Err == nil
			case next.Provisional && remaining <= 0:
				next.Provisional, deliver = false, reloads
			}
			if next.Provisional {
				writeComplete = time.After(remaining)
			}
		case deliver <- next:
			deliver = nil
		}
	}
}

// recordEvent reports whether an event affects the input, and records the time of an in-place write. A new folder counts as such a
// write, because files in it may be half written before it is watched.
func (f *follower) recordEvent(event fsnotify.Event) bool {
	if !f.affectsInput(event) {
		return false
	}
	info, err := os.Lstat(event.Name)
	if event.Has(fsnotify.Write) || event.Has(fsnotify.Create) && err == nil && info.IsDir() {
		f.written = time.Now()
	}
	return true
}

// hasPendingEvent reports whether a relevant event is queued, which means that the files changed while they were being read.
func (f *follower) hasPendingEvent() bool {
	for {
		select {
		case event := <-f.watcher.Events:
			if f.recordEvent(event) {
				return true
			}
		default:
			return false
		}
	}
}

func (f *follower) reload(ctx context.Context, s snapshot) api.Reload {
	// Outdated runs on other goroutines, so it gets a copy of the Input. Standard input and pipes are already cached by now.
	in := *f.in
	in.streams = maps.Clone(in.streams)
	reload := api.Reload{Err: s.err, Outdated: func() bool {
		files, err := in.collect(ctx, func(string, bool) {})
		if s.equal(snapshot{files, err}) {
			return false
		}
		select {
		case f.missed <- struct{}{}:
		default:
		}
		return true
	}}
	if s.err == nil {
		if reload.Documents, reload.Err = f.in.parse(s.collection); reload.Err != nil {
			reload.Documents = nil
		}
	}
	return reload
}

// affectsInput filters out events for unrelated files, so that a busy log file in the same folder cannot postpone a reload for ever.
func (f *follower) affectsInput(event fsnotify.Event) bool {
	name := filepath.Clean(event.Name)
	switch {
	case f.names[name] || f.watched[name]:
		// Some systems report a write to a folder for any change in it.
		return !event.Has(fsnotify.Write) || !f.watched[name]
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
	return snapshot{files, err}
}

func (f *follower) observe(path string, isFolder bool) {
	// A symbolic link may be replaced before its folder is watched, so resolve the path until it yields nothing new.
	for fresh := true; fresh; {
		fresh = false
		names := resolvePath(path)
		for i, name := range names {
			if !f.names[name] {
				f.names[name], fresh = true, true
				f.watch(filepath.Dir(name), i == len(names)-1)
			}
		}
	}
	if isFolder {
		folder := realPath(path)
		f.folders[folder] = true
		f.watch(folder, true)
	}
}

// watch adds a folder to the watcher, and warns of a failure only if matters is set. A folder further up the path is seldom
// replaced, and the user often may not read it.
func (f *follower) watch(folder string, matters bool) {
	f.watched[folder] = true
	err := f.watcher.Add(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !f.unwatchable[folder] && matters {
		f.unwatchable[folder] = true
		f.in.warn(*errorAt(api.Position{File: folder}, "changes in this folder will not be noticed: "+err.Error(), ""))
	}
}
