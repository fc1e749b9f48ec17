// Package report draws a fault run as one HTML page that needs no other file. It
// is test code, not public API.
package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/lobbynode/lobbynode/test/jepsen-lite/check"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/history"
)

//go:embed page.html
var source string

// A Page is a run's verdicts, its timeline, and Porcupine's picture of any violation.
type Page struct {
	// Replay is the command that makes the same faults again.
	Replay string
	// LeftOut names the faults that could not be made.
	LeftOut  []string
	Verdicts []check.Verdict
	History  *history.History
}

// Passed reports whether every checker did.
func (p Page) Passed() bool {
	return !slices.ContainsFunc(p.Verdicts, func(v check.Verdict) bool { return v.Failures > 0 })
}

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"timeline": draw,
		"text":     func(b []byte) string { return string(b) },
	}).Parse(source)
	if err != nil {
		return err
	}
	return page.Execute(w, p)
}
