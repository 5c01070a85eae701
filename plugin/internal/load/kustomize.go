package load

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Strictness says how to treat a folder with a kustomization that was given with -f.
type Strictness int

// The levels of strictness.
const (
	// Ignore reads its files.
	Ignore Strictness = iota
	// Advise reads its files, and warns if the user has named that very folder.
	Advise
	// Refuse makes it an error, in a subfolder too. So is a Helm chart that may hold an RGD or an instance.
	Refuse
)

// hasKustomization reports whether kustomize can build a folder.
func hasKustomization(folder string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	})
}

// needsKustomize is the message for -f on a folder whose files, read as they are, need not be what a GitOps tool applies.
func needsKustomize(name string) *api.Diagnostic {
	return errorAt(api.Position{File: name}, "this folder has a kustomization, which -f ignores", "Build it with -k "+name+", or name its files with -f.")
}

// kustomization builds a folder as kubectl apply -k does, and adds the output as one file.
func (c *collector) kustomization(ctx context.Context, folder string) error {
	c.observe(folder, true)
	name := c.in.nameOf(folder)
	if _, err := os.Stat(folder); err != nil { // kustomize would take the path for a URL
		c.unread = append(c.unread, *unreadable(name, err))
		return nil
	}
	disk := &observedDisk{FileSystem: filesys.MakeFsOnDisk(), ctx: ctx, collector: c, budget: c.budget}
	var built []byte
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, folder)
	if err == nil {
		built, err = resources.AsYaml()
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case disk.overLimit != nil:
		return invalid(disk.overLimit)
	case err != nil:
		c.unread = append(c.unread, *errorAt(api.Position{File: name}, "kustomize cannot build this folder: "+c.in.checkout.describe(withoutValues(err.Error())), ""))
		return nil
	}
	return c.add(file{name: name + " (built)", real: realPath(folder), folder: absolutePath(folder), data: built, explicit: true})
}

// withoutValues cuts an error of kustomize where it would begin to quote a generator's literals or files, which may be secrets.
func withoutValues(message string) string {
	if before, _, quotes := strings.Cut(message, "loading KV pairs"); quotes {
		return before + "a generator has a literal that is not KEY=VALUE, or a file that is missing or malformed"
	}
	return message
}

// An observedDisk is the file system that kustomize reads. It applies the input's limits to each file, and lets a follower watch it.
type observedDisk struct {
	filesys.FileSystem
	ctx       context.Context
	collector *collector
	budget    budget
	overLimit *api.Diagnostic
}

func (d *observedDisk) ReadFile(path string) ([]byte, error) {
	d.collector.observe(path, false)
	data, err := readFile(path, d.budget.left)
	if err != nil {
		return nil, err
	}
	if problem := d.budget.admit(file{name: d.collector.in.nameOf(path), data: data}); problem != nil {
		d.overLimit = problem
		return nil, invalid(problem)
	}
	return data, d.ctx.Err()
}
