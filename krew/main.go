// Command krew builds a release: an archive for each platform, their checksums
// and the krew manifest. The same source and Go release give the same bytes.
// Run it in the root of the checkout, as make dist does.
//
// The packing is written here so that a release needs nothing but Go.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
)

const allPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

func main() {
	version := flag.String("version", "", "the release's version, such as v0.1.0")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, separated by commas or spaces (default "+allPlatforms+")")
	repository := flag.String("repository", "kubectl-rgd/kubectl-rgd", "the GitHub repository whose releases will hold the archives")
	flag.Parse()

	r, err := newRelease(*version, cmp.Or(*platforms, allPlatforms), *repository)
	if err == nil {
		err = r.write(".", "dist", compile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}
