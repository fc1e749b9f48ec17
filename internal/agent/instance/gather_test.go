package instance

import (
	"fmt"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/internal/agent/loop"
	"github.com/lobbynode/lobbynode/internal/agent/record"
)

// A busyGame takes an instance's turns, by a clock of its own.
type busyGame struct {
	gatherer
	now                     time.Time
	lines, answered, writes int
}

func newBusyGame(t *testing.T) *busyGame {
	return &busyGame{gatherer: gatherer{rec: record.New(nil), loop: loop.New(t.Context())}, now: time.Unix(1e9, 0)}
}

func (g *busyGame) connect() {
	g.lines++
	_ = g.rec.SetConnection(fmt.Sprint(g.lines), 1, record.Connected, g.now) // There is room for all.
	g.loop.AfterSaveUnhurried(func(bool) { g.answered++ })
}

func (g *busyGame) turn(after time.Duration) {
	if g.now = g.now.Add(after); !g.waits(g.now) && g.rec.Unsaved() {
		_ = g.loop.Save(func() error { g.writes++; g.rec.Saved(); return nil })
	}
}

func TestOnlyABusyInstanceGathersItsConnections(t *testing.T) {
	for name, c := range map[string]struct {
		lines      int
		every      time.Duration
		mostWrites int
	}{
		"a small match fills": {32, time.Millisecond, 32},
		"a quiet world":       {200, 100 * time.Millisecond, 200},
		"a busy world":        {1000, 10 * time.Millisecond, 32 + 10*20 + 1},
		"a rush":              {1600, 100 * time.Microsecond, 32 + 1600/mostGathered + 4},
	} {
		g := newBusyGame(t)
		for range c.lines {
			g.connect()
			g.turn(c.every)
			if waiting := g.lines - g.answered; waiting >= mostGathered || waiting > 0 && c.mostWrites == c.lines {
				t.Fatalf("%s: %d lines wait, of %d", name, waiting, g.lines)
			}
		}
		if g.turn(gatherFor); g.answered != c.lines || g.writes > c.mostWrites {
			t.Errorf("%s: %d lines were answered in %d writes, want %d in at most %d", name, g.answered, g.writes, c.lines, c.mostWrites)
		}
	}
}

func TestAnythingElseEndsAGathering(t *testing.T) {
	for name, happen := range map[string]func(*busyGame){
		"news for the cluster": func(g *busyGame) { g.rec.Revise() },
		"another line":         func(g *busyGame) { g.loop.AfterSave(func(bool) {}) },
		"the last free seats":  func(g *busyGame) { g.rec.Match = &record.Match{Capacity: 2} },
		"a kick":               func(g *busyGame) { g.rec.Seats.Set("ana", record.Player{MinGen: 2}) },
	} {
		g := newBusyGame(t)
		for g.answered == g.lines {
			g.connect()
			g.turn(0)
		}
		happen(g)
		if g.turn(0); g.answered != g.lines {
			t.Errorf("%s was not stored at once", name)
		}
	}
}

func TestAServerThatAwaitsEachAnswerIsHardlySlowed(t *testing.T) {
	g := newBusyGame(t)
	began := g.now
	for range 2000 {
		for g.connect(); g.answered < g.lines; {
			g.turn(time.Millisecond)
		}
	}
	if took := g.now.Sub(began); took > 2200*time.Millisecond {
		t.Errorf("2,000 lines of a millisecond each took %v", took)
	}
}

func TestABusyServerThatAwaitsEachWriteSharesItsReports(t *testing.T) {
	for name, c := range map[string]struct {
		every       time.Duration
		capacity    int
		mostReports int
	}{
		"a quiet world": {100 * time.Millisecond, 0, 1000},
		"a busy world":  {10 * time.Millisecond, 0, 32 + 10*20 + 2},
		"a rush":        {100 * time.Microsecond, 0, 32 + 1000/mostGathered + 4},
		"a full match":  {10 * time.Millisecond, 2, 1000},
	} {
		g, reports := newBusyGame(t), 0
		g.rec.Match = &record.Match{Capacity: c.capacity}
		report := func(after time.Duration) {
			if g.turn(after); g.rec.Reported != g.rec.Revision && !g.reportWaits(g.now) {
				reports++
				g.rec.Delivered(g.rec.Report("i", g.now))
			}
		}
		for range 1000 {
			g.connect()
			g.loop.AfterSave(func(bool) {})
			report(c.every)
			if waiting := g.rec.Seats.Unreported(); waiting >= mostGathered || waiting > 0 && c.mostReports == 1000 {
				t.Fatalf("%s: %d players are unreported", name, waiting)
			}
		}
		if report(gatherFor); g.rec.Seats.Unreported() > 0 || reports > c.mostReports {
			t.Errorf("%s: %d reports left %d players out, want all in at most %d", name, reports, g.rec.Seats.Unreported(), c.mostReports)
		}
	}
}
