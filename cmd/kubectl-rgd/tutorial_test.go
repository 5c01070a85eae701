package main_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// The page's two documents are saved, and its shell blocks run, as a reader would.
func TestThePageForAuthorsCanBeFollowed(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/testing.md")
	harness.Check(t, err)
	s, saved, ran := harness.Offline(t), []string{"rgd.yaml", "test.yaml"}, ""
	for _, block := range regexp.MustCompile("(?s)```(yaml\napiVersion|sh\n).*?\n```").FindAllString(string(page), -1) {
		kind, text, _ := strings.Cut(strings.TrimSuffix(block, "```"), "\n")
		if kind == "```yaml" {
			s.Write(saved[0], text)
			saved = saved[1:]
			continue
		}
		script := strings.ReplaceAll(text, "kubectl rgd", "kubectl-rgd")
		ran += harness.StartProcess(t, s.Program("/bin/sh", "-ec", script)).Wait().WantCode(0).Stdout
	}
	for _, want := range []string{"The input is valid.", "kind: Service", "2 of 2 nodes rendered, 2 of 2 outcomes seen", "2 cases: 2 passed."} {
		if !strings.Contains(ran, want) {
			t.Errorf("want %q in:\n%s", want, ran)
		}
	}
}

func TestEveryRecipeIsInItsScript(t *testing.T) {
	page, err := os.ReadFile("../../docs/borrowing.md")
	harness.Check(t, err)
	script, err := os.ReadFile("testdata/script/beside-kro/kro-recipes.txtar")
	harness.Check(t, err)
	recipes := regexp.MustCompile(`(?s)\n## Recipes\n.*?\n## `).FindString(string(page))
	commands := regexp.MustCompile(`(?m)^(kubectl .*?)(?: +#.*)?$`).FindAllStringSubmatch(recipes, -1)
	if len(commands) == 0 {
		t.Fatal("found no recipe")
	}
	for _, command := range commands {
		if !strings.Contains(string(script), " "+command[1]+"\n") {
			t.Errorf("the script does not run: %s", command[1])
		}
	}
}
