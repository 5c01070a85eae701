package load

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// gitPrefix marks a base that is a Git revision.
const gitPrefix = "git:"

// ReadChange returns the input as it was before a change, and as it is now. from names files and folders, or is one Git revision
// in the form git:REF. The input may be empty now, and at a Git revision, as a change can remove the last file or add the first.
func (in *Input) ReadChange(ctx context.Context, from []string) (base *api.Base, head []api.Document, err error) {
	before, after := *in, *in
	before.Warn, before.Paths, before.Kustomizations = nil, nil, nil
	before.mayBeEmpty, after.mayBeEmpty = true, true
	base = &api.Base{}
	if revision, isGit := strings.CutPrefix(from[0], gitPrefix); isGit && len(from) == 1 {
		if before.checkout, err = checkOut(ctx, revision); err != nil {
			return nil, nil, err
		}
		defer before.checkout.remove()
		if before.Paths, after.Paths, err = in.pairPaths(ctx, before.checkout, in.Paths, base); err != nil {
			return nil, nil, err
		}
		if before.Kustomizations, after.Kustomizations, err = in.pairPaths(ctx, before.checkout, in.Kustomizations, base); err != nil {
			return nil, nil, err
		}
		base.Nearby = before.readDeletedNearby(ctx)
	} else if before.Paths, err = existingPaths(from); err != nil {
		return nil, nil, err
	}
	before.buildsWhatHasKustomization(in.Kustomizations != nil)

	if head, err = after.Read(ctx); err != nil {
		return nil, nil, err
	}
	base.Documents, err = before.ReadPartly(ctx)
	if unreadable, isInvalid := errors.AsType[*api.InvalidError](err); isInvalid { // the change may be the one that repairs these files
		base.Unreadable, err = append(base.Unreadable, unreadable.Diagnostics...), nil
	}
	switch {
	case err != nil || len(base.Documents) > 0:
	case len(head) == 0:
		err = in.nothingUsable()
	case before.checkout == nil && base.Unreadable == nil: // the command that should have printed the base may have failed
		err = before.nothingUsable()
	}
	return base, head, err
}

// pairPaths returns the paths that exist at the checked-out revision, and those to read now. A path that has been removed
// is left out. A new path counts as unreadable in the base if the change also deletes files, because it may have been renamed.
func (in *Input) pairPaths(ctx context.Context, c *checkout, paths []string, base *api.Base) (before, after []string, err error) {
	for _, path := range paths {
		earlier, err := c.pathOf(ctx, path, in.Recursive)
		switch {
		case err != nil:
			return nil, nil, err
		case isMissing(earlier) && isFolder(path) && len(c.deleted) > 0:
			base.Unreadable = append(base.Unreadable, *errorAt(api.Position{File: c.describe(earlier)}, "this folder does not exist at that revision; it may have been renamed, because the change deletes "+c.describe(c.deleted[0]), ""))
		case !isMissing(earlier):
			before = append(before, earlier)
		}
		if !isMissing(path) || isMissing(earlier) {
			after = append(after, path)
		}
	}
	return before, after, nil
}

// readDeletedNearby returns the documents of the deleted files that the paths miss narrowly: those beside
// a named file, which a shell's glob no longer finds, and those in a subfolder. It passes over what it cannot read.
func (in *Input) readDeletedNearby(ctx context.Context) []api.Document {
	nearby := Input{LimitMiB: in.LimitMiB, checkout: in.checkout}
	for _, deleted := range in.checkout.deleted {
		if slices.ContainsFunc(in.Paths, func(path string) bool {
			return (isWithin(deleted, path) || filepath.Dir(deleted) == filepath.Dir(path) && !isFolder(path)) && !in.excludes(deleted, path)
		}) {
			nearby.Paths = append(nearby.Paths, deleted)
		}
	}
	documents, _ := nearby.ReadPartly(ctx)
	return documents
}

func existingPaths(paths []string) ([]string, error) {
	for _, path := range paths {
		if strings.HasPrefix(path, gitPrefix) {
			return nil, errors.New("--from takes either one Git revision, or files and folders")
		}
		if _, err := os.Stat(path); err != nil && path != stdinPath {
			return nil, invalid(unreadable(path, err))
		}
	}
	return paths, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// buildsWhatHasKustomization sorts the folders of a base by whether they have a kustomization, as the change may add or remove one.
// Flux reads the subfolders of a folder that has none, so that is done if the folder has been given with -k.
func (in *Input) buildsWhatHasKustomization(givenWithK bool) {
	all := slices.Concat(in.Paths, in.Kustomizations)
	in.Kustomizations = slices.DeleteFunc(slices.Clone(all), func(path string) bool { return !hasKustomization(path) })
	in.Paths, in.Recursive = slices.DeleteFunc(all, hasKustomization), in.Recursive || givenWithK
}
