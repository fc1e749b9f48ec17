package instance

import (
	"cmp"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

func (i *instance) inFormat1() bool { return i.tx.Format() == 1 }

// splitsPartyInFormat1 reports whether a latecomer goes to another team than their party's, as that is full.
func (i *instance) splitsPartyInFormat1(p *pb.Party) bool {
	return i.inFormat1() && i.seats.PlacesIn(p.Team) == 0
}

// waitsForHostInFormat1 reports whether a request stays with a host that is out of service.
func (i *instance) waitsForHostInFormat1() bool { return i.inFormat1() }

// refillsSlowlyInFormat1 reports whether a draining host's idle servers are replaced only after warm_cooldown.
func (i *instance) refillsSlowlyInFormat1() bool { return i.inFormat1() }

// trustsSeatListInFormat1 reports whether a player whose newest seat has just ended is taken to have none.
func (i *instance) trustsSeatListInFormat1() bool { return i.inFormat1() }

// skipsAcceptInFormat1 reports whether backfill has no accept step.
func (i *instance) skipsAcceptInFormat1() bool { return i.inFormat1() }

// remembersUnusedSeatsInFormat1 reports whether a seat that ended before the server had any
// match can be on that match's roster.
func (i *instance) remembersUnusedSeatsInFormat1() bool { return i.inFormat1() }

// ignoresClosingInFormat1 reports whether a match takes newcomers to its end, whatever its server says.
func (i *instance) ignoresClosingInFormat1() bool { return i.inFormat1() }

// durationForAgent returns the mode's max_duration, which in format 1 a native server's agent is not told.
func (i *instance) durationForAgent(mode *pb.ModeSettings) int64 {
	if i.inFormat1() && !i.Foreign() {
		return 0
	}
	return mode.MaxDuration
}

// migrateFormat1 reshapes each instance's allocation, and fills in what a running match
// has had no place to record. Its history so far is unknown.
func migrateFormat1(e fsm.Entity[pb.Instance]) {
	fsm.Migrate(e, 2, func(tx *fsm.Tx, state *pb.Instance) {
		i := open(tx, state)
		for _, s := range i.Seats {
			if s.Attempt != 0 || len(i.Allocation.GetRoomIds()) > 0 && !s.Spectator {
				s.Version = &i.Allocation.Version
			}
		}
		i.seats.SetClock(false, seatClockRuns(state))
		if !i.playing() {
			return
		}
		mode := cmp.Or(settings.Find(settings.Of(tx).Modes, i.Allocation.Mode), settings.Defaults(tx).Mode)
		i.Play.MaxDuration, i.Play.DropIn = cmp.Or(i.Play.MaxDuration, mode.MaxDuration), mode.JoinInProgress
		i.setCutoff(mode)
		i.seats.MigrateFormat1()
		i.seats.PublishRoster() // No later step has every seat in hand.
	})
}

// excusesMemoryInFormat1 reports whether a server that runs out of memory as it starts is no
// failed launch. Only a newer agent gives that reason.
func (i *instance) excusesMemoryInFormat1() bool { return i.tx.Format() == 1 }

// hidesEndsInFormat1 reports whether a fleet hears nothing of how matches end.
func (i *instance) hidesEndsInFormat1() bool { return i.tx.Format() == 1 }

// hurriesInFormat1 reports whether an answer waits for all of its step's news to reach the control shard.
func (i *instance) hurriesInFormat1() bool { return i.tx.Format() == 1 }
