package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks ends the resolution of a loop of symbolic links.
const maxLinks = 40

// resolvePath returns every directory entry that a path depends on: each folder and symbolic link along it, and last the target or
// the first missing component. As in the operating system, ".." after a link leads to the parent of the link's target.
func resolvePath(path string) (names []string) {
	at, err := os.Getwd()
	if err == nil {
		at, err = filepath.EvalSymlinks(at)
	}
	if err != nil && !filepath.IsAbs(path) {
		return nil
	}
	var rest []string
	enter := func(path string) {
		if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
			at, path = volume+string(filepath.Separator), path[len(volume):]
		}
		rest = slices.Concat(strings.Split(filepath.ToSlash(path), "/"), rest)
	}
	enter(path)
	for links := 0; len(rest) > 0 && links < maxLinks; {
		name := filepath.Join(at, rest[0])
		rest = rest[1:]
		if filepath.Dir(name) != at || name == at { // the part was empty, "." or ".."
			at = name
			continue
		}
		names = append(names, name)
		if target, err := os.Readlink(name); err == nil {
			links++
			enter(target)
		} else if _, err := os.Lstat(name); err != nil {
			return names
		} else {
			at = name
		}
	}
	return append(names, at)
}

// realPath returns the absolute path with symbolic links resolved, or the path unchanged if it cannot be resolved.
func realPath(path string) string {
	if _, err := os.Stat(path); err == nil {
		if names := resolvePath(path); len(names) > 0 {
			return names[len(names)-1]
		}
	}
	return path
}
