package view

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A Validation is the result of validate.
type Validation struct {
	Valid       bool             `json:"valid"`
	Errors      int              `json:"errors"`
	Warnings    int              `json:"warnings"`
	Diagnostics []api.Diagnostic `json:"diagnostics"`
	Unchecked   []string         `json:"unchecked,omitempty"`
	// KroVersions lists the versions of kro that the input was checked for.
	KroVersions []string `json:"kroVersions,omitempty"`
	// Partial is set if some of the input could not be read and those errors are not in Diagnostics.
	Partial bool `json:"-"`
}

// NewValidation counts the findings. If strict is set, a warning makes the input invalid.
func NewValidation(findings *api.Findings, strict bool, kroVersions ...string) Validation {
	v := Validation{Diagnostics: orEmpty(findings.Diagnostics), Unchecked: findings.Unchecked, KroVersions: kroVersions}
	for _, d := range v.Diagnostics {
		if d.Severity == api.SeverityWarning {
			v.Warnings++
		} else {
			v.Errors++
		}
	}
	v.Valid = v.Errors == 0 && (!strict || v.Warnings == 0)
	return v
}

// ValidationText writes the findings and the verdict.
func ValidationText(w io.Writer, style Style, v Validation) error {
	if err := Diagnostics(w, style, v.Diagnostics...); err != nil {
		return err
	}
	return write(w, when(len(v.Diagnostics) > 0, "\n")+uncheckedLines(style, v.Unchecked)+v.verdict(style))
}

func (v Validation) verdict(style Style) string {
	verdict := "The input is valid" + when(v.Warnings > 0, ", with "+count(v.Warnings, "warning"))
	switch {
	case v.Errors > 0 || v.Partial:
		verdict = "Found " + count(v.Errors, "mistake") + when(v.Warnings > 0, " and "+count(v.Warnings, "warning")) + when(v.Partial, " in what could be read")
	case !v.Valid:
		verdict = "Found " + count(v.Warnings, "warning") + ", and --strict allows none"
	}
	return style.paint(color.Bold, verdict+".") + when(len(v.KroVersions) > 0, " Checked for kro "+listed(v.KroVersions)+".") + "\n"
}

// These escape the characters that would end the message, or a property, of a GitHub workflow command.
var (
	asCommandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	asCommandProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// GitHubAnnotations writes the findings as the commands of a GitHub workflow, and then the verdict. GitHub resolves a file's
// name against the workspace. It shows only ten annotations of a step, and its log has only the messages, so those have the position too.
func GitHubAnnotations(w io.Writer, v Validation, workspace string) error {
	var b strings.Builder
	for _, d := range v.Diagnostics {
		d.File = relativeTo(workspace, d.File)
		properties := join(",",
			when(d.File != "", "file="+asCommandProperty.Replace(Escape(d.File))),
			when(d.Line > 0, fmt.Sprint("line=", d.Line)), when(d.Column > 0, fmt.Sprint("col=", d.Column)))
		message := join("\n", Escape(join(": ", d.Position.String(), d.Node, d.Message)), escapeExcept(d.Hint, "\n"))
		b.WriteString("::" + join(" ", string(d.Severity), properties) + "::" + asCommandData.Replace(message) + "\n")
	}
	for _, what := range v.Unchecked {
		b.WriteString("::notice::" + asCommandData.Replace("Not checked: "+Escape(what)) + "\n")
	}
	return write(w, b.String()+v.verdict(Style{}))
}

// relativeTo returns the path of a file from a folder, with slashes. A name that is not a file in that folder is returned unchanged.
func relativeTo(folder, name string) string {
	resolve := func(path string) (string, error) {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(absolute)
	}
	from, fromErr := resolve(folder)
	to, toErr := resolve(name)
	if relative, err := filepath.Rel(from, to); name != "" && cmp.Or(fromErr, toErr, err) == nil && filepath.IsLocal(relative) {
		name = relative
	}
	return filepath.ToSlash(name)
}
