package main

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	module      = "github.com/kubectl-rgd/kubectl-rgd"
	mainPackage = module + "/cmd/kubectl-rgd"
)

//go:embed rgd.yaml.tmpl
var manifestTemplate string

// A release is what the manifest describes.
type release struct {
	Version, Homepage string
	Archives          []archive
}

// An archive is the plugin for one platform.
type archive struct {
	OS, Arch, Name, Binary, SHA256 string

	pack func([]file) ([]byte, error)
}

func newRelease(tag, platforms, repository string) (*release, error) {
	if parsed, err := version.ParseSemantic(tag); err != nil || tag != "v"+parsed.String() {
		return nil, fmt.Errorf("the version is %q; want one like VERSION=v0.1.0", tag)
	}
	r := &release{Version: tag, Homepage: "https://github.com/" + repository}
	for _, platform := range strings.Fields(strings.ReplaceAll(platforms, ",", " ")) {
		if !slices.Contains(strings.Split(allPlatforms, ","), platform) {
			return nil, fmt.Errorf("the platform %q is not among %s", platform, allPlatforms)
		}
		a, extension := archive{Binary: "kubectl-rgd", pack: packTarGz}, "tar.gz"
		a.OS, a.Arch, _ = strings.Cut(platform, "/")
		if a.OS == "windows" {
			a.Binary, a.pack, extension = a.Binary+".exe", packZip, "zip"
		}
		a.Name = fmt.Sprintf("kubectl-rgd_%s_%s_%s.%s", tag, a.OS, a.Arch, extension)
		r.Archives = append(r.Archives, a)
	}
	return r, nil
}

// A compiler returns the plugin's binary for an archive.
type compiler func(root, tag string, a archive) ([]byte, error)

// write builds the checkout at root, and only then replaces the folder out.
func (r *release) write(root, out string, build compiler) error {
	license, err := os.ReadFile(filepath.Join(root, "LICENSE"))
	if err != nil {
		return err
	}
	var files []file
	var checksums, manifest bytes.Buffer
	for i := range r.Archives {
		a := &r.Archives[i]
		binary, err := build(root, r.Version, *a)
		if err != nil {
			return err
		}
		data, err := a.pack([]file{{a.Binary, 0o755, binary}, {"LICENSE", 0o644, license}})
		if err != nil {
			return err
		}
		a.SHA256 = fmt.Sprintf("%x", sha256.Sum256(data))
		fmt.Fprintf(&checksums, "%s  %s\n", a.SHA256, a.Name)
		files = append(files, file{a.Name, 0o644, data})
	}
	if err := template.Must(template.New("manifest").Parse(manifestTemplate)).Execute(&manifest, r); err != nil {
		return err
	}
	return replaceFolder(out, append(files, file{"checksums.txt", 0o644, checksums.Bytes()}, file{"rgd.yaml", 0o644, manifest.Bytes()}))
}

func replaceFolder(dir string, files []file) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(dir, f.name), f.data, f.mode); err != nil {
			return err
		}
	}
	return nil
}

// compile leaves no trace of the machine or of the checkout's place in the binary.
func compile(root, tag string, a archive) ([]byte, error) {
	fmt.Fprintln(os.Stderr, "Building", a.Name)
	dir, err := os.MkdirTemp("", "kubectl-rgd-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, a.Binary)
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path,
		"-ldflags=-s -w -X "+module+"/plugin.version="+tag, mainPackage)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+a.OS, "GOARCH="+a.Arch, "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off")
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building for %s/%s: %w", a.OS, a.Arch, err)
	}
	return os.ReadFile(path)
}
