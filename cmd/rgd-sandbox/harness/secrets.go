package harness

import (
	"encoding/base64"
	"strings"
)

// Marker is part of every secret in these tests, and survives what vault.yaml computes.
const Marker = "hunter2marker"

// QuotesMarker finds [Marker] in any letter case, and in base64 at any alignment.
func QuotesMarker(text string) bool {
	if strings.Contains(strings.ToLower(text), Marker) {
		return true
	}
	for skip := range 3 {
		for _, spelling := range []string{Marker, strings.ToUpper(Marker)} {
			if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(spelling[skip:skip+9]))) {
				return true
			}
		}
	}
	return false
}

// Locker keeps a Kit's text in a Secret.
var Locker = ChildNode("locker", "v1", "Secret", `stringData: {password: "${schema.spec.text}"}`)

// KeepsSecrets fails the test if either stream quotes [Marker].
func (r Result) KeepsSecrets() Result {
	r.t.Helper()
	if QuotesMarker(r.Stdout + r.Stderr) {
		r.t.Errorf("a secret was printed:\n%s", r)
	}
	return r
}
