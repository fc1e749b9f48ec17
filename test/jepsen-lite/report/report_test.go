package report

import (
	"strings"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/test/jepsen-lite/check"
	"github.com/lobbynode/lobbynode/test/jepsen-lite/history"
)

func TestPageShowsTheRunAndKeepsTextAsText(t *testing.T) {
	page := Page{
		LeftOut: []string{"halves"},
		Verdicts: []check.Verdict{
			{Name: "seats", Summary: "12 calls"},
			{Name: "members", Failures: 1, Problems: []string{"<b>no order</b>"}, Picture: []byte(`<p id="picture">`)},
		},
		History: &history.History{
			Faults: []history.Fault{{Kind: "kill-one", Class: history.Node, Start: time.Second, End: 2 * time.Second}},
			Ops:    []history.Op{{Status: history.OK, Return: time.Millisecond}, {Status: history.Unknown, Return: 3 * time.Second}},
		},
	}
	var html strings.Builder
	if err := page.Write(&html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"FAILED", "halves", "12 calls", "&lt;b&gt;no order", `srcdoc="&lt;p id=&#34;picture&#34;&gt;"`,
		">kill-one</text>", `<path class="p99" d="M`, `<path class="unknown" d="M`,
	} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}
