package inspect

import (
	"testing"
	"unicode/utf8"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

func FuzzTheSieveKeepsWhateverASearchFinds(f *testing.F) {
	f.Add("Friday night", " FRIDAY", int64(1))
	f.Add("ΟΔΟΣ", "οδος", int64(0xc3c3c3))
	f.Add("\u212Aelvin ſ", "kelvin s", int64(-1))
	f.Add("kelvin", "\u212A", int64(0xf0))
	f.Fuzz(func(t *testing.T, name, query string, created int64) {
		n, row := needleOf(query), fsm.Row{Key: "r/A", Data: fsm.Encode(&pb.Room{Name: name, CreatedAt: created})}
		if utf8.ValidString(name) && n.in(name) && !n.sieve("").Keeps(row) {
			t.Errorf("%q is in %q, and the sieve dropped it", query, name)
		}
	})
}

func TestTheSieveDropsARowThatLacksTheText(t *testing.T) {
	if needleOf("saturday").sieve("r/B").Keeps(fsm.Row{Key: "r/A", Data: fsm.Encode(&pb.Room{Name: "Friday"})}) {
		t.Error("it was kept")
	}
}
