package crowd

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/client"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

func modes() []*pb.ModeSettings {
	return []*pb.ModeSettings{{
		Teams: 2, TeamSize: 4, Rating: "elo", RatingDefault: 1500, Avoid: "foes", Common: []string{"maps"},
		Roles: []*pb.Role{{Name: "a", Count: 2}, {Name: "b", Count: 2}},
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// show has a line for each party.
func show(c *Crowd) string {
	var s strings.Builder
	for _, p := range c.Parties {
		fmt.Fprintf(&s, "%v %q %q", p.At, p.Version, p.Home())
		for _, m := range p.Members {
			fmt.Fprint(&s, " ", m.PlayerId, m.Roles)
			for _, a := range m.Attributes {
				fmt.Fprintf(&s, " %s=%s", a.Name, a.AsText())
			}
			for _, a := range m.Preferences {
				fmt.Fprintf(&s, " %s~%s", a.Name, a.AsText())
			}
		}
		s.WriteString("\n")
	}
	return s.String()
}

func TestACrowdIsAsDescribed(t *testing.T) {
	c := must(Description{
		Span: 10 * time.Minute, PerMinute: 1000, Sizes: must(ParseMix("1,2")), RatingSpread: 300, Flexible: 0.25, Blocking: 0.1,
		Roles: must(ParseMix("a:80%, b:20%")), Regions: must(ParseMix("us:1,eu:3")), Near: 30 * time.Millisecond, Far: 130 * time.Millisecond,
	}.Generate(modes()))
	c.Give(must(ParseTrait("level=1..3", false)), 1, modes())
	c.Give(must(ParseTrait("pad=TRUE:1,false:9", true)), 1, modes())
	c.Give(must(ParseTrait("maps=x+y,z+", true)), 1, modes())
	means := map[string]float64{}
	count := func(name string, is bool) {
		if is {
			means[name]++
		}
	}
	for _, p := range c.Parties {
		for _, m := range p.Members {
			elo := settings.Find(m.Attributes, "elo").GetNumber()
			count("paired", len(p.Members) == 2)
			count("above the mean", elo > 1500)
			count("within a deviation", math.Abs(elo-1500) < 300)
			count("of role a", m.Roles[0] == "a")
			count("flexible", len(m.Roles) == 2 && m.Roles[0] != m.Roles[1])
			count("blocking", settings.Find(m.Attributes, "foes") != nil)
			count("in eu", p.Home() == "eu")
			count("near eu", m.Latencies[0].Millis < 30)
			count("at level 3", settings.Find(m.Attributes, "level").GetNumber() == 3)
			count("with a pad", settings.Find(m.Preferences, "pad").GetFlag())
			count("with their party's maps", m.Preferences[0].GetList() != nil && m.Preferences[0].AsText() == p.Members[0].Preferences[0].AsText())
		}
	}
	for name, want := range map[string]float64{
		"paired": 2.0 / 3, "above the mean": 0.5, "within a deviation": 0.68, "of role a": 0.8, "flexible": 0.25, "blocking": 0.1,
		"in eu": 0.75, "near eu": 0.375, "at level 3": 1.0 / 3, "with a pad": 0.1, "with their party's maps": 1,
	} {
		if got := means[name] / 10_000; math.Abs(got-want) > 0.035 {
			t.Errorf("%.3f of 10,000 are %s; want %.3f", got, name, want)
		}
	}
}

func TestARecordingHasEachNewPartyOnce(t *testing.T) {
	at := func(seconds int) *durationpb.Duration { return durationpb.New(time.Duration(seconds) * time.Second) }
	old := &lobbyv1.QueueTicket{Id: "old.1", RoomId: "old", Since: at(90), Players: []*lobbyv1.QueuePlayer{{}}}
	plain := &lobbyv1.QueueTicket{
		Id: "r.1", RoomId: "r", Since: at(101), Rating: 1200, ClientVersion: "v2", EqualAttributes: map[string]string{"os": "pc"},
		Latencies: map[string]uint32{"eu": 80, "us": 20}, Players: []*lobbyv1.QueuePlayer{{PlayerId: "ana"}},
	}
	ruled := &lobbyv1.QueueTicket{Id: "r.2", RoomId: "r", Since: at(105), Rating: 1300, Players: []*lobbyv1.QueuePlayer{
		{PlayerId: "bo", Roles: []string{"b"}, Attributes: client.Attributes(map[string]any{"elo": 1100})},
		{PlayerId: "cy", Preferences: client.Attributes(map[string]any{"maps": []string{"x"}})},
	}}
	corrected := &lobbyv1.QueueTicket{Id: "old.1", RoomId: "old", Since: at(103), Players: old.Players}
	returned := &lobbyv1.QueueTicket{Id: "old.2", RoomId: "old", Since: at(103), Players: old.Players}
	var file strings.Builder
	r := Recorder{To: &file}
	for i, tickets := range [][]*lobbyv1.QueueTicket{{old}, {plain}, {old, ruled, plain}, {corrected}, {returned}} {
		if err := r.Add(&lobbyv1.WatchQueueResponse{Now: at(100 + 5*i), Tickets: tickets}); err != nil {
			t.Fatal(err)
		}
	}
	const want = "0s \"v2\" \"us\" ana[] elo=1200 os=pc\n4s \"\" \"\" bo[b] elo=1100 cy[] maps~\"x\"\n"
	first, second, _ := strings.Cut(file.String(), "\n")
	for _, saved := range []string{file.String(), "\ufeff" + first + " \r\n\r\n\t" + second, second + first} {
		if got := show(must(Read(strings.NewReader(saved), modes()))); got != want {
			t.Errorf("from %q, got:\n%s", saved, got)
		}
	}
	c := must(Read(strings.NewReader(file.String()), modes()))
	if c.Pace(3); c.Parties[1].At != time.Minute || c.Players() != 3 {
		t.Errorf("at three players a minute, got:\n%s", show(c))
	}
}

func TestFaultsInARecording(t *testing.T) {
	const good = `{"at": 0, "players": [{}]}`
	for text, want := range map[string]string{
		`{"players": [{}]}`:                                   `line 2: the ticket needs "at"`,
		`{"at": 1}`:                                           `line 2: the ticket needs from 1`,
		`{"at": "1", "players": [{}]}`:                        `line 2: "at" cannot take this string`,
		`{"at": 1, "players": [{"role": "a"}]}`:               `line 2: unknown field "role"`,
		`{"at": 1, "players": [{"attributes": {"elo": {}}}]}`: `attributes["elo"] must be`,
		`{"at": 1, "players": [{"id": "` + "\xe9" + `"}]}`:    `line 2: the file is not UTF-8`,
		`{"at": 1, "latencies": {"eu": -1}, "players": [{}]}`: `line 2: the round trip to "eu"`,
		`{"at": 1, "players": [`:                              `line 2: the ticket is cut short`,
		`{"at": 1e300, "players": [{}]}`:                      `more than 7 days apart`,
		good + ",":                                            `line 2: something follows`,
		"[" + good + "]":                                      `line 2: each line must be one ticket`,
		`{"at": 1, "players": ` + strings.Repeat("[", 20_000): `line 2: `,
	} {
		if _, err := Read(strings.NewReader(good+"\n"+text), modes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzInput(f *testing.F) {
	for _, seed := range []string{"a=1..3:2,x+y:1", "a=+", "a=NaN..1", `{"at": 1, "rating": 2, "players": [{"attributes": {"a": [1], "b": null}}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Read(strings.NewReader(text), modes()); err == nil && c.Players() == 0 {
			t.Error("a recording has nobody")
		}
		if trait, err := ParseTrait(text, false); err == nil {
			c := &Crowd{Parties: []Party{{Members: []*pb.Member{{}}}}}
			if c.Give(trait, 1, nil); !c.Has(trait.Name) {
				t.Error("nobody was given it")
			}
		}
	})
}
