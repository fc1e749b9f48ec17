package limit

import (
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

func address(n int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}) }

func reasonOf(err error) refuse.Reason {
	if r, refused := refusal.In(err); refused {
		return r.Reason
	}
	return ""
}

func TestADeadNodesPlayersAllGetIn(t *testing.T) {
	for _, addresses := range []int{1, 250} {
		synctest.Test(t, func(t *testing.T) {
			const players = 5000
			c := NewCensus(Sockets{MaxPerAddress: players})
			var arrivals sync.WaitGroup
			for i := range players {
				arrivals.Go(func() {
					if p, err := c.Enter(t.Context(), address(i%addresses)); err == nil {
						time.Sleep(200 * time.Millisecond) // for the first frame
						_ = p.Identify(auth.Caller{Role: auth.Player, ID: strconv.Itoa(i)}, 0)
					}
				})
			}
			if arrivals.Wait(); c.Players() != players {
				t.Errorf("from %d addresses, %d of %d got in", addresses, c.Players(), players)
			}
		})
	}
}

func TestSilentSocketsAreHeldToTheirLimitsAndLeaveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCensus(Sockets{MaxUnauthenticated: 8})
		var places []*Place
		enter := func(from int, want refuse.Reason) {
			t.Helper()
			began := time.Now()
			p, err := c.Enter(t.Context(), address(from))
			if reasonOf(err) != want || time.Since(began) > 3*time.Second {
				t.Fatalf("address %d got %v after %v, want %q", from, err, time.Since(began), want)
			}
			if p != nil {
				places = append(places, p)
			}
		}
		for from := range 8 {
			enter(from, "")
			enter(from, refuse.RateLimited)
		}
		enter(8, refuse.Overloaded)
		if err := places[0].Identify(auth.Caller{Role: auth.Player, ID: "ana"}, 0); err != nil {
			t.Fatal(err)
		}
		enter(8, "")
		for _, p := range places {
			p.Leave()
		}
		if left := c.open + c.waiting + c.players + len(c.strangers) + len(c.byAddress) + len(c.byPlayer); left != 0 {
			t.Errorf("the census still has %+v", c)
		}
	})
}

func TestLoginsAndMovesYieldToARush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLoad()
		check := func(when string, want refuse.Reason) {
			t.Helper()
			if login, move := l.Check(&rpc.Route{Traits: rpc.LogsIn, Limits: new(request.Limits)}), l.CheckMove(); reasonOf(login) != want || reasonOf(move) != want {
				t.Errorf("%s, a login got %v and a move %v", when, login, move)
			}
			if err := l.Check(&rpc.Route{Who: rpc.Players, Limits: new(request.Limits)}); err != nil {
				t.Errorf("%s, a player's call got %v", when, err)
			}
		}
		var waiting []func()
		for range rushSize {
			check("while few are returning", "")
			waiting = append(waiting, l.Returning())
		}
		time.Sleep(2 * rushPause)
		check("while many are", refuse.Overloaded)
		for _, done := range waiting {
			done()
		}
		check("just afterwards", refuse.Overloaded)
		time.Sleep(rushPause)
		check("later", "")
	})
}
