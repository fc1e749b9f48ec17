package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

func TestHealthLines(t *testing.T) {
	playing := control.Health{Players: 3, State: "Playing", Uptime: 1240 * time.Second}
	for text, want := range map[string]control.Health{
		"OK;3;Playing;1240":                    playing,
		"OK;3;Playing;1240\nmore":              playing,
		"\uFEFF ok ; 3 ; Playing ; 1240 ;\r\n": playing,
		"OK;0;;1.5;i1\n":                       {Uptime: 1500 * time.Millisecond, InstanceID: "i1"},
		"OK;0;a\x1b[2Jb\xff;0":                 {State: "a [2Jb\uFFFD"},
	} {
		if got, err := control.ReadHealth(strings.NewReader(text)); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestGarbledHealthLinesSayWhatIsWrong(t *testing.T) {
	for text, says := range map[string]string{
		"":                                  "no health line",
		"HTTP/1.1 400 Bad Request\r\n":      "is not OK;",
		"FAIL;0;x;1":                        "is not OK;",
		"OK;0;x":                            "is not OK;",
		"OK;0;x;1;i;extra":                  "is not OK;",
		"OK;-1;x;1":                         "player count",
		"OK;0;x;NaN":                        "uptime",
		"OK;0;x;1e300":                      "uptime",
		"OK;0;" + strings.Repeat("x", 5000): "1024 bytes",
	} {
		if _, err := control.ReadHealth(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.30q: got %v, want %q", text, err, says)
		}
	}
}

func TestSecondsSurviveTheEnvironment(t *testing.T) {
	for d, text := range map[time.Duration]string{0: "0", time.Minute: "60", 1100 * time.Millisecond: "1.1"} {
		if got, err := control.ParseSeconds(text); err != nil || got != d || control.FormatSeconds(d) != text {
			t.Errorf("%v: parsed %v, %v; formatted %s", d, got, err, control.FormatSeconds(d))
		}
	}
}

func FuzzHealth(f *testing.F) {
	f.Add("OK;3;Playing;1240;i1\r\n")
	f.Add(strings.Repeat("😀;\n", 400))
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := control.ReadHealth(strings.NewReader(text)); err == nil && (h.Players < 0 || h.Uptime < 0) {
			t.Fatalf("accepted %+v", h)
		}
		// No state can break the line or forge another field.
		line := control.Health{Players: 2, State: text, Uptime: time.Second, InstanceID: "i1"}.String()
		h, err := control.ReadHealth(strings.NewReader(line + "\n"))
		if err != nil || h.Players != 2 || h.Uptime != time.Second || h.InstanceID != "i1" {
			t.Fatalf("%q came back as %+v, %v", line, h, err)
		}
	})
}
