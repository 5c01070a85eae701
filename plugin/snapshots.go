package plugin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func writeSnapshot(path string, objects []*unstructured.Unstructured) error {
	var text strings.Builder
	if err := view.Objects(objects).YAML(&text); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o666)
}

// obsoleteSnapshots returns the snapshot files that are not in use. It looks in the snapshot folders of the tests, and in
// those among the visited folders whose test file no longer exists.
func obsoleteSnapshots(inUse []string, tests []api.Document, visited []string) (obsolete []string) {
	folders, used := sets.New[string](), sets.New(inUse...)
	for _, test := range tests {
		folders.Insert(filepath.Clean(api.SnapshotFolder(test.Locate(nil, -1).File)))
	}
	for _, folder := range visited {
		if filepath.Ext(folder) == api.SnapshotFolderExt && !slices.ContainsFunc(filesIn(filepath.Dir(folder)), func(file string) bool { return api.SnapshotFolder(file) == filepath.Clean(folder) }) {
			folders.Insert(filepath.Clean(folder))
		}
	}
	for _, folder := range sets.List(folders) {
		for _, file := range filesIn(folder) {
			if filepath.Ext(file) == api.SnapshotExt && !used.Has(file) {
				obsolete = append(obsolete, file)
			}
		}
	}
	return obsolete
}

// filesIn returns the paths of the files in a folder. A folder that cannot be read has none.
func filesIn(folder string) (files []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !entry.IsDir() {
			files = append(files, filepath.Join(folder, entry.Name()))
		}
	}
	return files
}
