package matcher

import (
	"context"
	"iter"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/hosting"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/settings"
)

type format1Reader interface {
	Getter
	Scan(ctx context.Context, prefix, after fsm.Key) iter.Seq2[fsm.Row, error]
}

// explainInFormat1 reads the whole queue, as a leader whose newest format is 1 takes no
// questions. That is costly, so it does one at a time.
func (e *Explainer) explainInFormat1(ctx context.Context, mode, roomID string) (*lobbyv1.ExplainTicketResponse, error) {
	e.format1.Lock()
	defer e.format1.Unlock()
	game, row, err := get[pb.Settings](ctx, e.Cluster, key.Settings(fsm.Control))
	q := Queue{Mode: settings.Find(game.GetModes(), mode), Now: row.ReadAt}
	if err != nil || q.Mode == nil {
		return nil, err
	}
	if q.Tickets, err = all[pb.Ticket](ctx, e.Cluster, key.Tickets.Key(key.Queue(mode, key.Whole), "")); err != nil {
		return nil, err
	}
	if q.BackfillRequests, err = all[pb.BackfillRequest](ctx, e.Cluster, key.BackfillRequests.Key(key.Queue(mode, key.Whole), "")); err != nil {
		return nil, err
	}
	hosts, err := all[pb.Host](ctx, e.Cluster, key.HostTag.Prefix())
	if err != nil {
		return nil, err
	}
	for _, h := range hosts {
		if h.Open() {
			q.Regions = append(q.Regions, h.Region)
		}
	}
	x := q.index()
	x.Pass(q.Now)
	return x.Explain(roomID), nil
}

func all[T any, P fsm.Ptr[T]](ctx context.Context, r format1Reader, prefix fsm.Key) (states []P, _ error) {
	for row, err := range r.Scan(ctx, prefix, "") {
		if err != nil {
			return nil, err
		}
		state, err := decode[T, P](row)
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	return states, nil
}

// A Finder searches the replicated store's index.
type Finder interface {
	Find(ctx context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error]
}

// findRegionsInFormat1 reads one open host of each region, as no row lists them.
func findRegionsInFormat1(ctx context.Context, f Finder) (regions []string, _ error) {
	for after := (fsm.Place{}); ; {
		hit, err := findFirst(ctx, f, hosting.ByRegion(), after)
		if err != nil || !hit.Exists() {
			return regions, err
		}
		h, err := decode[pb.Host](hit.Row)
		if err != nil {
			return nil, err
		}
		// No host's key sorts after this one.
		regions, after = append(regions, h.Region), fsm.Place{Rank: hit.Rank, Key: "\xff"}
	}
}

func findFirst(ctx context.Context, f Finder, q *fsm.Query, after fsm.Place) (fsm.Hit, error) {
	for hit, err := range f.Find(ctx, q, after, 1) {
		return hit, err
	}
	return fsm.Hit{}, nil
}
