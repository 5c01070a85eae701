package offline

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestAFindingQuotesNoLiteralOfASecret(t *testing.T) {
	const withheld = " (details could quote a secret"
	literal := regexp.MustCompile(`hunter2|90210`)
	secret := func(body string) string { return node("key", "v1", "Secret", body) }
	plain := func(value string) string { return secret("stringData: {k: '" + value + "'}") }
	for _, c := range []struct{ resource, want string }{
		{secret(`data: {k: '${"hunter2"}'}`), "data.k: (sensitive) does not fit: got string, want bytes | encode it: ${dyn(base64.encode(bytes(...)))}"},
		{secret(`data: {k: '${base64.encode(b"hunter2")}'}`), "${dyn(...)}"},
		{secret(`data: {k: 'hunter2-${schema.spec.text}'}`), "data.k: (sensitive) does not fit"},
		{secret(`data: '${{"k": "hunter2"}}'`), "data: (sensitive) does not fit"},
		{plain(`${90210}`), "got int, want string | convert it: ${string(...)}"},
		{plain(`a${size("hunter2")}`), "(sensitive) is int, but only strings can stand inside a string | convert it: ${string(...)}"},
		{plain(`a${["hunter2", "` + strings.Repeat("x", 99) + `"]}`), "json.marshal(...)"},
		{plain(`a${hash.sha256("hunter2")}`), `${"%x".format([...])}`},
		{plain(`${"a" "hunter2"}`), "syntax error" + withheld},
		{plain(`${"hunter2\q"}`), "syntax error" + withheld},
		{plain(`${PASSWORD:-hunter2}`), `escape it: ${"${...}"}`},
		{plain(`${PASSWORD-hunter2}`), `escape it: ${"${...}"}`},
		{plain(`${PASSWORD/"hunter2"}`), `unknown identifier "PASSWORD" | if this is a shell variable, escape it: ${"${...}"}`},
		{plain(`${"a".find("(hunter2")}`), "find cannot take this text" + withheld},
		{plain(`${string("a".matches("(hunter2"))}`), withheld},
		{plain(`${string(timestamp("hunter2"))}`), withheld},
		{plain(`${''hunter2}''}`), "refuses this value: syntax error" + withheld},
		{node("key", "core/v1", "Secret", `stringData: {k: 'a${size("hunter2")}'}`), "(sensitive) is int"},
		{node("key", "v1", "secret", `stringData: {k: 'a${size("hunter2")}'}`), "(sensitive) is int"},
		{node("inner", "kro.run/v1", "Inner", `spec: {password: '${size("hunter2")}'}`), "spec.password: (sensitive) does not fit"},
	} {
		opts := options(t, graphOf("App", "text: string", c.resource), instanceOf("App", "one", ""),
			graphOf("Inner", "password: string", plain("${schema.spec.password}")))
		said := func() (text string) {
			findings := Validate(t.Context(), opts)
			for _, d := range findings.Diagnostics {
				text += fmt.Sprintln(d, "|", d.Hint)
			}
			return text + fmt.Sprint(findings.Unchecked)
		}
		if got := said(); literal.MatchString(got) || !strings.Contains(got, c.want) {
			t.Errorf("%s:\ngot  %s\nwant %s", c.resource, got, c.want)
		}
		opts.ShowSecrets = true
		if got := said(); !literal.MatchString(got) {
			t.Errorf("%s: with secrets shown, got %s", c.resource, got)
		}
	}
}

func TestAMistakeInTheSchemaQuotesNoValueOfASecret(t *testing.T) {
	literal := regexp.MustCompile(`hunter2|90210`)
	for written, want := range map[string]string{
		`string | hunter2`:              "a marker is not of the form key=value | write default=VALUE",
		`string | hunter2 again`:        `write default="VALUE", or description="VALUE"`,
		`string | default=open hunter2`: "put a value that has spaces in double quotes",
		`string | hunter2==`:            "unknown marker |",
		`string | hunter2= a`:           "white space follows an =",
		`string default=hunter2`:        "unknown type | put a | between",
		`hunter2`:                       "unknown type | a type is",
		`90210`:                         "TYPE | default=VALUE",
		`integer | default=hunter2`:     "default must be JSON of type integer |",
		`integer | enum=1,hunter2`:      "enum must list integers |",
	} {
		if strings.Contains(written, " ") {
			written = "'" + written + "'"
		}
		said := func(read string, showSecrets bool) (text string) {
			opts := options(t, graphOf("App", "other: string, password: "+written, node("key", "v1", "Secret", "stringData: {k: '${string("+read+")}'}")))
			opts.ShowSecrets = showSecrets
			for _, d := range Validate(t.Context(), opts).Diagnostics {
				text += fmt.Sprintln(d, "|", d.Hint)
			}
			return text
		}
		for _, read := range []string{"schema.spec.password", "schema.spec.password +"} {
			if got := said(read, false); literal.MatchString(got) || !strings.Contains(got, want) {
				t.Errorf("%s, read as %s:\ngot  %s\nwant %s", written, read, got, want)
			}
		}
		for _, got := range []string{said("schema.spec.password", true), said("schema.spec.other", false)} {
			if !literal.MatchString(got) {
				t.Errorf("%s is withheld without need: %s", written, got)
			}
		}
	}
}
