package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A checkout is a copy of a Git revision in a temporary folder. Making it changes neither the work tree nor the index.
type checkout struct {
	revision string
	// workTree is the top of the user's work tree, and root the top of the copy. scratch holds the copy and its index.
	workTree, root, scratch string
	// submodules holds the paths, from the top, that the copy lacks because they are other repositories.
	submodules []string
	// deleted holds the files of the copy that the work tree no longer has.
	deleted []string
}

// checkOut copies a revision of the repository that holds the working directory. The caller must call remove.
func checkOut(ctx context.Context, revision string) (_ *checkout, err error) {
	workTree, err := git(ctx, ".", nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	tree, err := git(ctx, workTree, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{tree}")
	if err != nil {
		return nil, missingRevision(ctx, workTree, revision)
	}
	scratch, err := os.MkdirTemp("", "kubectl-rgd-")
	if err != nil {
		return nil, err
	}
	c := &checkout{revision: revision, workTree: realPath(workTree), root: filepath.Join(realPath(scratch), "tree"), scratch: scratch}
	if err := c.fill(ctx, tree); err != nil {
		c.remove()
		return nil, err
	}
	return c, nil
}

// fill writes the files through an index of its own. Unlike git archive, that keeps the files that are marked export-ignore.
func (c *checkout) fill(ctx context.Context, tree string) error {
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(c.scratch, "index")}
	if _, err := git(ctx, c.workTree, env, "read-tree", "--no-sparse-checkout", tree); err != nil {
		return err
	}
	if _, err := git(ctx, c.workTree, env, "checkout-index", "--all", "--prefix="+c.root+"/"); err != nil {
		return err
	}
	entries, err := git(ctx, c.workTree, env, "ls-files", "--stage", "-z")
	for entry := range strings.SplitSeq(entries, "\x00") {
		const submoduleMode = "160000 "
		if details, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(details, submoduleMode) {
			c.submodules = append(c.submodules, filepath.FromSlash(path))
		}
	}
	if err != nil {
		return err
	}
	deleted, err := git(ctx, c.workTree, nil, "diff-index", "--name-only", "--diff-filter=D", "-z", tree, "--")
	for path := range strings.SplitSeq(deleted, "\x00") {
		if isManifest(path) && isMissing(filepath.Join(c.workTree, path)) {
			c.deleted = append(c.deleted, filepath.Join(c.root, path))
		}
	}
	return err
}

func (c *checkout) remove() { _ = os.RemoveAll(c.scratch) }

func missingRevision(ctx context.Context, workTree, revision string) error {
	if shallow, _ := git(ctx, workTree, nil, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return fmt.Errorf("this clone is shallow and lacks the revision %q: fetch it first, or clone the whole history (fetch-depth: 0 in GitHub Actions, GIT_DEPTH: 0 in GitLab)", revision)
	}
	return fmt.Errorf("the repository has no revision %q: check the name, or fetch it first", revision)
}

// pathOf returns where the copy has a path of the work tree, whether or not the revision has that path.
func (c *checkout) pathOf(ctx context.Context, path string, recursive bool) (string, error) {
	absolute := absolutePath(path)
	relative, err := filepath.Rel(c.workTree, filepath.Join(realPath(filepath.Dir(absolute)), filepath.Base(absolute)))
	if path == stdinPath || err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is not in the repository, so it cannot be read at %s: give its earlier version with --from FILE", displayName(path), c.revision)
	}
	if _, err := git(ctx, c.workTree, nil, "check-ignore", "--quiet", "--", relative); err == nil {
		return "", fmt.Errorf("%s is ignored by Git, so it cannot be read at %s: give its earlier version with --from FILE", path, c.revision)
	}
	for _, submodule := range c.submodules {
		if isWithin(relative, submodule) || recursive && isWithin(submodule, relative) {
			return "", fmt.Errorf("the submodule %s cannot be read at %s: check out that revision in another folder, and pass --from FOLDER", submodule, c.revision)
		}
	}
	return filepath.Join(c.root, relative), nil
}

// inWorkTree is the inverse of pathOf. It returns a path outside the copy unchanged. The receiver may be nil.
func (c *checkout) inWorkTree(path string) string {
	if c == nil || !isWithin(path, c.root) {
		return path
	}
	return filepath.Join(c.workTree, strings.TrimPrefix(path, c.root))
}

func isWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// describe replaces the paths of the copy in a text with Git's notation, such as main:apps/db.yaml. The receiver may be nil.
func (c *checkout) describe(text string) string {
	if c == nil {
		return text
	}
	return strings.NewReplacer(c.root+string(filepath.Separator), c.revision+":", c.root, c.revision+":").Replace(text)
}

// git runs the git program in a folder, and returns its output without the final newline.
func git(ctx context.Context, folder string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), env...)
	output, err := cmd.Output()
	if failure, ran := errors.AsType[*exec.ExitError](err); ran {
		return "", fmt.Errorf("git %s failed: %s", args[0], bytes.TrimSpace(failure.Stderr))
	}
	return strings.TrimSuffix(string(output), "\n"), err
}
