package load

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// This file knows the files of a repository that are not manifests as they stand: Helm templates, kustomize patches,
// and what the user has excluded.

// excludes reports whether a path, or a folder above it, matches one of the patterns. root is the path of the input that leads to it.
func (in *Input) excludes(path, root string) bool {
	if len(in.Exclude) == 0 {
		return false
	}
	belowRoot, _ := filepath.Rel(root, path)
	absolute := in.checkout.inWorkTree(absolutePath(path))
	fromHere, _ := filepath.Rel(absolutePath("."), absolute)
	return slices.ContainsFunc(in.Exclude, func(pattern string) bool {
		names := []string{belowRoot, fromHere, absolute}
		if pattern = strings.TrimSuffix(filepath.ToSlash(pattern), "/"); !strings.Contains(pattern, "/") {
			pattern, names = "**/"+pattern, slices.DeleteFunc([]string{belowRoot, fromHere, filepath.Base(absolute)}, func(name string) bool { return name == "." || !filepath.IsLocal(name) })
		}
		return slices.ContainsFunc(names, func(name string) bool {
			return doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "./")+"/**", filepath.ToSlash(name))
		})
	})
}

// absolutePath resolves the symbolic links of the working directory, but not those in the path.
func absolutePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(realPath("."), path)
}

// chartOf returns the folder of the Helm chart that has a file among its templates, unless the file needs no rendering.
func chartOf(path, text string) (chart string, found bool) {
	if !strings.Contains(text, "{{") {
		return "", false
	}
	for folder := filepath.Dir(path); ; folder = filepath.Join(folder, "..") {
		switch absolute := absolutePath(folder); {
		case absolute == filepath.Dir(absolute):
			return "", false
		case filepath.Base(absolute) == "templates" && !isMissing(filepath.Join(folder, "..", "Chart.yaml")):
			return filepath.Join(folder, ".."), true
		}
	}
}

// unrenderedChart is the message for a chart whose templates may hold an RGD or an instance.
func unrenderedChart(name string) *api.Diagnostic {
	return errorAt(api.Position{File: name}, "this Helm chart may contain RGDs or instances, but Helm templates are not read",
		"Skip the chart with --exclude, and check its rendered output separately:\n  helm template "+name+" | kubectl rgd validate -f -")
}

// notePatches records the files that a folder's kustomization applies as patches. A patch is only a part of an object.
func (c *collector) notePatches(folder string, entries []os.DirEntry) {
	for _, entry := range entries {
		if !slices.Contains(konfig.RecognizedKustomizationFileNames(), entry.Name()) || isSpecial(filepath.Join(folder, entry.Name())) {
			continue
		}
		var k types.Kustomization
		data, err := readFile(filepath.Join(folder, entry.Name()), c.budget.limit)
		if err != nil || yaml.Unmarshal(data, &k) != nil { // kustomize will say what is wrong
			continue
		}
		for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // repositories still use the deprecated fields
			k.Patches = append(k.Patches, types.Patch{Path: string(patch)})
		}
		for _, patch := range append(k.Patches, k.PatchesJson6902...) { //nolint:staticcheck // as above
			c.patches[realPath(filepath.Join(folder, patch.Path))] = folder
			mayTargetOurs := patch.Target != nil && (patch.Target.Kind == "" || c.sieve.mayHoldGraphOrInstance("kind: "+patch.Target.Kind))
			if mayTargetOurs && !c.in.Tests || c.sieve.mayHoldGraphOrInstance(patch.Patch) {
				c.notePatched(folder)
			}
		}
	}
}

func (c *collector) notePatched(folder string) {
	if name := c.in.nameOf(folder); !slices.Contains(c.patched, name) {
		c.patched = append(c.patched, name)
	}
}

// dropPatches removes the patches from the files that were found in folders. It must wait until all kustomizations have been seen.
func (c *collector) dropPatches() {
	c.files = slices.DeleteFunc(c.files, func(f file) bool {
		folder, isPatch := c.patches[f.real]
		if isPatch && !f.explicit && c.sieve.mayHoldGraphOrInstance(searchable(f.data)) {
			c.notePatched(folder)
		}
		return isPatch && !f.explicit
	})
}
