package load

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const stdinPath = "-"

// A file is the raw content of one input.
type file struct {
	name string
	// real identifies the file, whichever path has led to it. folder is as in [api.Document].
	real, folder string
	data         []byte
	// explicit is true if the user named the file. A file that was found in a folder need not hold Kubernetes objects.
	explicit bool
	// inSubfolder is set if a file that was found is not directly in the folder that the user named.
	inSubfolder bool
	// sieve chooses among the documents of a file. If it is nil, all are required.
	sieve sieve
}

// A collection is what the paths of an input lead to.
type collection struct {
	files []file
	// charts and patched hold the names of the Helm charts and the kustomizations that may produce or change an RGD or an instance.
	charts, patched []string
}

// A collector reads each file of an input once.
type collector struct {
	collection
	in    *Input
	sieve sieve
	// observe is called for each file or folder before it is read.
	observe func(path string, folder bool)
	budget  budget
	seen    map[string]int // maps the key of a file to its index in files
	// patches maps the real path of each kustomize patch to the folder of its kustomization.
	patches map[string]string
	// root is the path of the input that is being read.
	root string
	// isInLink is set while a folder is read through a symbolic link.
	isInLink bool
	// unread holds the files and folders that could not be opened.
	unread []api.Diagnostic
}

// collect reads the raw files. If some cannot be opened, it returns the other files along with the error.
func (in *Input) collect(ctx context.Context, observe func(path string, folder bool)) (collection, error) {
	switch {
	case in.Tests:
		return in.collectThrough(ctx, onlyIf(testMention().MatchString), observe)
	case in.HasAllGraphs && slices.ContainsFunc(in.Paths, isFolder):
		definitions, _ := in.collectThrough(ctx, onlyIf(mentionsDefinition), observe) // the second reading meets the same errors
		return in.collectThrough(ctx, newSieveForGraphs(definitions.files, in.newBudget()), observe)
	}
	return in.collectThrough(ctx, anyObject{}, observe)
}

func (in *Input) collectThrough(ctx context.Context, s sieve, observe func(path string, folder bool)) (collection, error) {
	c := collector{in: in, sieve: s, observe: observe, budget: in.newBudget(), seen: map[string]int{}, patches: map[string]string{}}
	for _, c.root = range in.Paths {
		if err := c.path(ctx, c.root); err != nil {
			return collection{}, err
		}
	}
	for _, folder := range in.Kustomizations {
		if err := c.kustomization(ctx, folder); err != nil {
			return collection{}, err
		}
	}
	if c.dropPatches(); len(c.unread) > 0 {
		return c.collection, &api.InvalidError{Diagnostics: c.unread}
	}
	return c.collection, nil
}

func (c *collector) path(ctx context.Context, path string) error {
	if _, kept := c.in.streams[path]; kept || path == stdinPath {
		return c.stream(ctx, path)
	}
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return invalid(errorAt(api.Position{File: path}, "-f does not accept URLs", "Download it, or pipe it in with -f -."))
	}
	info, err := os.Stat(path)
	switch {
	case c.in.excludes(path, path):
		return nil
	case err == nil && info.IsDir():
		return c.folder(path)
	case err == nil && !info.Mode().IsRegular():
		return c.stream(ctx, path)
	}
	if f, isNew := c.read(path, true); isNew {
		return c.add(f)
	}
	return nil
}

func (c *collector) folder(path string) error {
	c.observe(path, true)
	if c.in.OnKustomization == Refuse && hasKustomization(path) {
		c.unread = append(c.unread, *needsKustomize(c.in.nameOf(path)))
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		c.unread = append(c.unread, *unreadable(path, err))
		return nil
	}
	c.notePatches(path, entries)
	// A manifest that is neither an RGD, an instance nor a CRD can only stand in for a live object, and only beside its instance or RGD.
	var standIns []string
	isBesideOurs := path == c.root
	for _, entry := range entries {
		switch child := filepath.Join(path, entry.Name()); {
		case isHidden(child) || c.in.excludes(child, c.root):
		case entry.IsDir() && c.in.Recursive:
			err = c.folder(child)
		case entry.Type() == fs.ModeSymlink && isFolder(child) && c.in.Recursive:
			err = c.linkedFolder(child)
		case isManifest(child) && !isSpecial(child):
			f, level := c.sift(child)
			if isBesideOurs = isBesideOurs || level == required; level == standIn {
				standIns = append(standIns, child)
			} else if level != unrelated {
				err = c.add(f)
			}
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(standIns) && isBesideOurs && err == nil; i++ {
		if f, level := c.sift(standIns[i]); level != unrelated {
			err = c.add(f)
		}
	}
	return err
}

// linkedFolder follows a link for the commands that only check files. The others read a folder as kubectl does, without its links.
// It follows no link within a linked folder, and none to a folder above it, so that it always ends.
func (c *collector) linkedFolder(path string) error {
	if !c.in.HasAllGraphs && !c.in.Tests || c.isInLink || isWithin(realPath(filepath.Dir(path)), realPath(path)) {
		return nil
	}
	c.isInLink = true
	defer func() { c.isInLink = false }()
	return c.folder(path)
}

// read returns a file, or false if it cannot be read or has been added already.
func (c *collector) read(path string, explicit bool) (file, bool) {
	c.observe(path, false)
	f := file{name: c.in.nameOf(path), real: realPath(path), folder: filepath.Dir(absolutePath(path)), explicit: explicit}
	if i, isSeen := c.seen[c.keyOf(f)]; isSeen {
		if explicit {
			c.files[i].explicit, c.files[i].sieve = true, nil
		}
		return f, false
	}
	var err error
	if f.data, err = readFile(path, c.budget.limit); err != nil {
		c.unread = append(c.unread, *unreadable(c.in.checkout.describe(path), err))
	}
	return f, err == nil
}

// sift reads a file that was found in a folder, and says how much it matters.
func (c *collector) sift(path string) (file, interest) {
	f, isNew := c.read(path, false)
	text := searchable(f.data)
	f.inSubfolder = filepath.Dir(path) != filepath.Clean(c.root)
	switch {
	case !isNew:
		return f, unrelated
	case len(f.data) > c.budget.limit && !c.in.Tests: // its end has not been read, and may hold any kind
		return f, requiredIf(kindMention().MatchString(text) && apiVersionMention().MatchString(text))
	}
	level := c.sieve.interestIn(f.name, text)
	if level == unrelated {
		return f, level
	}
	mayBeOurs := c.sieve.mayHoldGraphOrInstance(text)
	if chart, isTemplate := chartOf(path, text); isTemplate {
		if name := c.in.nameOf(chart); mayBeOurs && !slices.Contains(c.charts, name) {
			c.charts = append(c.charts, name)
		}
		return f, unrelated
	}
	// kubectl rejects a whole file for one broken document, so a file with an RGD or an instance must parse as a whole.
	if _, isNarrow := c.sieve.(forGraphs); isNarrow && !mayBeOurs {
		f.sieve, level = c.sieve, min(level, useful)
	}
	return f, level
}

func (c *collector) stream(ctx context.Context, path string) error {
	if _, ok := c.seen[path]; ok {
		return nil
	}
	data, kept := c.in.streams[path]
	if !kept {
		var err error
		if data, err = c.in.drain(ctx, path, c.budget.left); err != nil {
			return err
		}
		if c.in.streams == nil {
			c.in.streams = map[string][]byte{}
		}
		c.in.streams[path] = data
	}
	return c.add(file{name: displayName(path), real: path, data: data, explicit: true})
}

func (c *collector) keyOf(f file) string {
	if c.in.ByFolder && f.folder != "" {
		return f.folder + "\x00" + f.real
	}
	return f.real
}

func (c *collector) add(f file) error {
	if !c.budget.spend(len(f.data)) {
		return invalid(c.budget.exceeded(api.Position{File: f.name}, "the input is larger than"))
	}
	c.seen[c.keyOf(f)] = len(c.files)
	c.files = append(c.files, f)
	return nil
}

// drain reads a stream to its end. A blocked read cannot be interrupted, so on cancellation its goroutine is left running.
func (in *Input) drain(ctx context.Context, path string, limit int) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		if path == stdinPath {
			data, err = readLimited(in.Stdin, limit)
		} else {
			data, err = readFile(path, limit)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, invalid(unreadable(displayName(path), err))
		}
		return data, nil
	}
}

func readFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return readLimited(f, limit)
}

// readLimited reads at most limit+1 bytes, which is enough to detect that the limit is exceeded.
func readLimited(r io.Reader, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}

func unreadable(name string, err error) *api.Diagnostic {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return errorAt(api.Position{File: name}, "cannot be read: "+err.Error(), "")
}

func (in *Input) nameOf(path string) string {
	if in.checkout != nil {
		return in.checkout.describe(path)
	}
	if !in.RelativeNames || !filepath.IsAbs(path) {
		return path
	}
	working, _ := os.Getwd() // on error, Rel fails and the path is kept
	if relative, err := filepath.Rel(working, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

func displayName(path string) string {
	if path == stdinPath {
		return "<stdin>"
	}
	return path
}

// isHidden matches dotfiles, such as editors' lock files and the inner folders of a mounted ConfigMap.
func isHidden(path string) bool {
	return strings.HasPrefix(filepath.Base(path), ".")
}

func isManifest(path string) bool {
	return !isHidden(path) && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
