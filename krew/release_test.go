package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const testVersion = "v0.1.0"

type manifest struct {
	Spec struct {
		Version, Caveats string
		Platforms        []struct {
			URI, SHA256, Bin string
			Selector         struct{ MatchLabels struct{ OS, Arch string } }
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return data
}

// writeRelease returns the folder that holds the release, and its manifest.
func writeRelease(t *testing.T, root, platforms string, build compiler) (dir string, m manifest) {
	t.Helper()
	r, err := newRelease(testVersion, platforms, "owner/name")
	check(t, err)
	dir = t.TempDir()
	check(t, r.write(root, dir, build))
	check(t, yaml.Unmarshal(read(t, dir, "rgd.yaml"), &m))
	return dir, m
}

// placeholder saves six cross-compilations where only the packaging is under test.
func placeholder(_, _ string, a archive) ([]byte, error) {
	return []byte(a.Name), nil
}

func TestReleaseDescribesItsArchives(t *testing.T) {
	dir, m := writeRelease(t, "..", allPlatforms, placeholder)
	if m.Spec.Version != testVersion || len(m.Spec.Platforms) != 6 {
		t.Fatalf("got the manifest %+v", m)
	}
	for _, p := range m.Spec.Platforms {
		name := path.Base(p.URI)
		data := read(t, dir, name)
		sum := fmt.Sprintf("%x", sha256.Sum256(data))
		if p.SHA256 != sum || !bytes.Contains(read(t, dir, "checksums.txt"), []byte(sum+"  "+name+"\n")) {
			t.Errorf("%s: its sum %s is not in both the manifest and checksums.txt", name, sum)
		}
		labels := p.Selector.MatchLabels
		if !strings.Contains(name, labels.OS+"_"+labels.Arch) || strings.HasSuffix(p.Bin, ".exe") != (labels.OS == "windows") {
			t.Errorf("%s with %s is offered for %v", name, p.Bin, labels)
		}
		want := []string{"-rwxr-xr-x 1980 " + p.Bin, "-rw-r--r-- 1980 LICENSE"}
		if got := listArchive(t, name, data); !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func listArchive(t *testing.T, name string, data []byte) (entries []string) {
	t.Helper()
	add := func(info fs.FileInfo) {
		entries = append(entries, fmt.Sprint(info.Mode(), " ", info.ModTime().UTC().Year(), " ", info.Name()))
	}
	if strings.HasSuffix(name, ".zip") {
		r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		check(t, err)
		for _, f := range r.File {
			add(f.FileInfo())
		}
		return entries
	}
	plain, err := gzip.NewReader(bytes.NewReader(data))
	check(t, err)
	for r := tar.NewReader(plain); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		check(t, err)
		add(header.FileInfo())
	}
}

func TestBadReleaseIsRefused(t *testing.T) {
	for _, tc := range []struct{ version, platforms, want string }{
		{"", allPlatforms, "VERSION=v0.1.0"},
		{"0.1.0", allPlatforms, "VERSION=v0.1.0"},
		{"v1", allPlatforms, "VERSION=v0.1.0"},
		{testVersion, "linux/amd64 linux", `"linux" is not among`},
	} {
		if _, err := newRelease(tc.version, tc.platforms, "owner/name"); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q for %q: got %v, want %q", tc.version, tc.platforms, err, tc.want)
		}
	}
}
