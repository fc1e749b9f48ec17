package sim

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/display"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

// A parcel is a match's files, in its agent's spool.
type parcel struct {
	matchID string
	attach  *pb.AttachFiles
	sendAt  time.Duration
}

func (w *world) drawFileLimits(lobby *pb.LobbySettings) {
	if w.mix.upgradeAt == 0 { // Format 1 has no such keys.
		lobby.FileStorage, lobby.FileRetention = pick[int64](w, 0, 1000, 1000), pick(w, 0, int64(time.Second))
	}
}

// collect spools the files of a match that the server is done with.
func (p *process) collect() {
	if m := p.status.Match; m.GetCollects() && p.match.files == nil && (m.Ready || p.status.Gone) {
		p.match.files = &pb.AttachFiles{InstanceId: p.id}
		if p.chance(0.9) {
			p.match.files.Root, p.match.files.Bytes = []byte(p.newID("root")), pick[int64](p.world, 100, 300, 2000)
		}
		p.spool = append(p.spool, &parcel{m.MatchId, p.match.files, p.now + pick(p.world, 0, 0, time.Second)})
	}
}

// sendFiles waits for format 2, as the gateway has it do.
func (a *agent) sendFiles() {
	for _, sent := range a.spool {
		if a.now < sent.sendAt || a.shardOf(key.Match(sent.matchID)).machine().Format() < 2 {
			continue
		}
		sent.sendAt = a.now + time.Second
		a.report(key.Match(sent.matchID), sent.attach, a.id, func(answer *pb.Answer) {
			reason := answer.GetRefusal().GetReason()
			if a.reach("attach", cmp.Or(reason, "taken")); reason == "" || reason == string(refuse.MatchNotFound) {
				a.spool = slices.DeleteFunc(a.spool, func(p *parcel) bool { return p == sent })
			}
		})
	}
}

func (g *shard) checkFiles(was, is *pb.Match) {
	before, now := was.GetFiles(), is.Files
	if before.GetState() != now.GetState() {
		g.reach("files", display.Name(now.GetState()))
	}
	switch {
	case now.GetState() < before.GetState(), before.GetState() > pb.MatchFiles_STATE_STORED && now.State != before.State:
		g.fail(checkOutcomes, "the files of %s went from %v to %v", is.Id, before, now)
	case now.GetState() == pb.MatchFiles_STATE_STORED:
		left := g.processes[is.InstanceId].played(is.Id).files
		g.require(left != nil && bytes.Equal(left.Root, now.Root), checkOutcomes, "%s has files that %s did not leave for it", is.Id, is.InstanceId)
	case len(now.GetRoot()) > 0:
		g.fail(checkOutcomes, "the files of %s are gone, and it still has their root", is.Id)
	}
}

// checkFilesAgree holds the store's roots to exactly those that matches have, and each shard to its share.
func (w *world) checkFilesAgree() {
	listed, sums, counts := 0, map[fsm.Shard]int64{}, map[fsm.Shard]int{}
	for id, m := range w.state.matches {
		if len(m.Files.GetRoot()) == 0 {
			continue
		}
		g := w.shardOf(key.Match(id)).id
		e := w.state.files[key.StoredFiles.Key(key.FileIndex(g), fsm.Ordinal(m.Files.Position))]
		w.require(e.GetMatchId() == id && bytes.Equal(e.Root, m.Files.Root), checkReferences, "the files of %s are no root, so the store would lose them", id)
		listed, sums[g], counts[g] = listed+1, sums[g]+e.Bytes, counts[g]+1
	}
	w.require(listed == len(w.state.files), checkReferences, "%d roots are kept for %d matches that have files", len(w.state.files), listed)
	var largest int64
	for _, s := range w.admin.applied {
		largest = max(largest, cmp.Or(s.Lobby.FileStorage, settings.DefaultFileStorage))
	}
	for g, sum := range sums {
		w.require(counts[g] == 1 || sum <= largest/int64(w.mix.shards), checkCaps, "shard %d keeps %d bytes of files, past its share of %d", g, sum, largest)
	}
}
