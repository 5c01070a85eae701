package view

import (
	"encoding/xml"
	"fmt"
	"io"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

type seconds time.Duration

func (s seconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.3f", time.Duration(s).Seconds()), nil
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",cdata"`
}

// JUnit writes a suite for each test. A mistake in the input that kept a test from running becomes a test case with an error.
func JUnit(w io.Writer, report *api.TestReport) error {
	var all junitReport
	for _, c := range report.Cases {
		one := junitCase{Name: Escape(c.Name), Class: Escape(c.Test), File: Escape(c.File), Line: c.Line, Time: seconds(c.Elapsed)}
		if !c.Passed {
			first := c.Failures[0]
			one.Failure = &junitProblem{Escape(join(": ", first.String(), first.Path, first.Message)), failureLines(Style{}, c, "")}
		}
		all.add(one)
	}
	for _, d := range report.Mistakes {
		problem := &junitProblem{Escape(d.Message), join("\n", Escape(d.String()), escapeExcept(d.Hint, "\n"))}
		all.add(junitCase{Name: Escape(join(" ", "input", d.Position.String())), Class: "input", File: Escape(d.File), Line: d.Line, Error: problem})
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	return write(w, xml.Header+string(text)+"\n")
}

func (r *junitReport) add(c junitCase) {
	if n := len(r.Suites); n == 0 || r.Suites[n-1].Name != c.Class || r.Suites[n-1].Cases[0].File != c.File {
		r.Suites = append(r.Suites, junitSuite{Name: c.Class})
	}
	suite := &r.Suites[len(r.Suites)-1]
	suite.Cases = append(suite.Cases, c)
	for _, counts := range []*junitCounts{&r.junitCounts, &suite.junitCounts} {
		counts.Tests++
		counts.Time += c.Time
		if c.Failure != nil {
			counts.Failures++
		} else if c.Error != nil {
			counts.Errors++
		}
	}
}
