package load

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func save(t *testing.T, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runGit(t *testing.T, commands ...string) {
	t.Helper()
	for _, command := range commands {
		args := append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}, strings.Fields(command)...)
		if output, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", command, err, output)
		}
	}
}

func TestTheSamePathsAreReadAtARevision(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, map[string]string{
		".gitattributes": "plain/a.yaml export-ignore\n", ".gitignore": "built.yaml\n", "built.yaml": thing("built"),
		"plain/a.yaml": thing("a"), "gone/b.yaml": thing("b"), "broken/c.yaml": "a: [",
		"base/d.yaml": thing("d"), "base/kustomization.yaml": "resources: [d.yaml]",
		"prod/kustomization.yaml": "{resources: [../base], namePrefix: old-}",
	})
	runGit(t, "init --initial-branch=main", "add .", "commit --message=first", "rm -r gone")
	save(t, map[string]string{"plain/a.yaml": thing("a2"), "new/e.yaml": thing("e"), "broken/c.yaml": thing("c"), "prod/kustomization.yaml": "{resources: [../base], namePrefix: new-}"})
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)

	for _, c := range []struct {
		in   Input
		from string
		want string
	}{
		{Input{Paths: []string{"plain", "gone/b.yaml", "new/e.yaml"}}, "git:main", "a b -> a2 e"},
		{Input{Paths: []string{"new"}}, "git:main", " -> e, but not main:new"},
		{Input{Paths: []string{"gone"}}, "git:main", "b -> "},
		{Input{Kustomizations: []string{"prod"}}, "git:main", "old-d -> new-d"},
		{Input{Kustomizations: []string{"prod"}}, "base", "d -> new-d"},
		{Input{Paths: []string{"broken"}}, "git:main", " -> c, but not main:broken/c.yaml"},
		{Input{Paths: []string{"typo"}}, "git:main", "typo: cannot be read"},
		{Input{Paths: []string{"plain"}}, "git:other", `the repository has no revision "other"`},
		{Input{Paths: []string{"plain"}}, "git:--all", `the repository has no revision "--all"`},
		{Input{Paths: []string{"built.yaml"}}, "git:main", "built.yaml is ignored by Git"},
		{Input{Paths: []string{".."}}, "git:main", ".. is not in the repository"},
		{Input{Paths: []string{"-"}}, "git:main", "<stdin> is not in the repository"},
		{Input{Paths: []string{"plain"}, Stdin: strings.NewReader("")}, "-", "<stdin>: nothing usable"},
		{Input{Paths: []string{"."}, Recursive: true, OnKustomization: Refuse}, "git:main", "base: this folder has a kustomization"},
	} {
		base, head, err := c.in.ReadChange(t.Context(), []string{c.from})
		var got string
		switch {
		case err != nil:
			got = err.Error()[:min(len(c.want), len(err.Error()))]
		case base.Unreadable != nil:
			got = names(base.Documents) + " -> " + names(head) + ", but not " + base.Unreadable[0].File
		default:
			got = names(base.Documents) + " -> " + names(head)
		}
		if got != c.want {
			t.Errorf("%v %v from %s: got %q (%v), want %q", c.in.Paths, c.in.Kustomizations, c.from, got, err, c.want)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left in the temporary folder", left)
	}

	if base, _, err := (&Input{Paths: []string{"."}}).ReadChange(t.Context(), []string{"git:main"}); err == nil && names(base.Nearby) != "b" || err != nil {
		t.Errorf("a file deleted from a subfolder: got %v, %v", base, err)
	}
	t.Chdir("plain")
	if base, _, err := (&Input{Paths: []string{"."}}).ReadChange(t.Context(), []string{"git:main"}); err != nil || names(base.Documents) != "a" {
		t.Errorf("in a subfolder: got %v, %v", base, err)
	}
}

func TestAShallowCloneIsNamedAsTheCause(t *testing.T) {
	origin := t.TempDir()
	t.Chdir(origin)
	save(t, map[string]string{"a.yaml": thing("a")})
	runGit(t, "init", "add .", "commit --message=first", "commit --allow-empty --message=second")
	t.Chdir(t.TempDir())
	runGit(t, "clone --depth=1 file://"+filepath.ToSlash(origin)+" .")
	if _, _, err := (&Input{Paths: []string{"."}}).ReadChange(t.Context(), []string{"git:HEAD~1"}); err == nil || !strings.Contains(err.Error(), "this clone is shallow") {
		t.Errorf("got %v", err)
	}
}

func TestAKustomizationIsBuiltWithinTheLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	bomb := thing("bomb") + "a0: &a0 [x, x, x, x]\n"
	for i := range 20 {
		previous, next := string(rune('a'+i))+"0", string(rune('b'+i))+"0"
		bomb += next + ": &" + next + " [" + strings.Repeat("*"+previous+", ", 4) + "]\n"
	}
	save(t, map[string]string{
		"bomb/kustomization.yaml": "resources: [a.yaml]", "bomb/a.yaml": bomb, "missing/kustomization.yaml": "resources: [a.yaml]",
		"secret/kustomization.yaml": "secretGenerator: [{name: a, literals: [password=hunter2, hunter2]}]", "plain/a.yaml": thing("a"),
	})
	for folder, want := range map[string]string{
		"bomb": "alias expansion goes past the input size limit", "missing": "missing: kustomize cannot build this folder", "plain": "unable to find one of", "typo": "typo: cannot be read",
		"secret": "a generator has a literal that is not KEY=VALUE",
	} {
		if _, err := (&Input{Kustomizations: []string{folder}, LimitMiB: 1}).Read(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", folder, err, want)
		}
	}
}

func TestAFileThatAKustomizationReadsIsFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, map[string]string{"base/a.yaml": thing("a"), "base/kustomization.yaml": "resources: [a.yaml]", "prod/kustomization.yaml": "resources: [../base]"})
	first, reloads := (&Input{Kustomizations: []string{"prod"}}).Follow(t.Context())
	if first.Err != nil {
		t.Fatal(first.Err)
	}
	save(t, map[string]string{"base/a.yaml": thing("b")})
	for reload := range reloads {
		if names(reload.Documents) == "b" {
			return
		}
	}
}
