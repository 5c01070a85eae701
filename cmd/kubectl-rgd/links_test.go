package main_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var (
	codeBlock       = regexp.MustCompile("(?ms)^```.*?^```$")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkInTheManualResolves(t *testing.T) {
	t.Parallel()
	const readme = "../../README.md"
	pages, err := filepath.Glob("../../docs/*.md")
	harness.Check(t, err)

	for _, page := range append(pages, readme) {
		for _, link := range markdownLink.FindAllStringSubmatch(proseOf(t, page), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			target := page
			file, anchor, hasAnchor := strings.Cut(link[1], "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if hasAnchor && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, link[1])
			}
		}
	}

	index := proseOf(t, readme)
	for _, page := range pages {
		if name := "docs/" + filepath.Base(page); !strings.Contains(index, "("+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

// proseOf returns a Markdown file without its code blocks.
func proseOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Check(t, err)
	return codeBlock.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

// anchorsOf returns the anchors that GitHub gives to the headings of a Markdown file.
func anchorsOf(t *testing.T, path string) []string {
	t.Helper()
	var anchors []string
	for _, heading := range markdownHeading.FindAllStringSubmatch(proseOf(t, path), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}
