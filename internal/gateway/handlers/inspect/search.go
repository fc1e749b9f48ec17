package inspect

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/api/reasons"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/instance"
	"github.com/lobbynode/lobbynode/fsm/instance/seats"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/match"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/fsm/room"
	"github.com/lobbynode/lobbynode/internal/gateway/handlers/rooms"
	"github.com/lobbynode/lobbynode/internal/gateway/page"
	"github.com/lobbynode/lobbynode/internal/gateway/rpc"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// A needle is what a search seeks. An empty one is in everything.
type needle string

func needleOf(query string) needle { return needle(fold(strings.TrimSpace(query))) }

// fold goes by way of upper case for letters with two lower forms, such as sigma.
func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }

func (n needle) in(fields ...string) bool {
	return n == "" || slices.ContainsFunc(fields, func(f string) bool { return strings.Contains(fold(f), string(n)) })
}

// sieve keeps the rows that have the needle anywhere in their bytes, as each field that is
// searched is stored as it reads. It also keeps the row with the given key.
func (n needle) sieve(also fsm.Key) *page.Sieve {
	var folded []byte
	sought := []byte(n)
	return &page.Sieve{Keeps: func(row fsm.Row) bool {
		if n == "" || row.Key == also {
			return true
		}
		folded = appendFolded(folded[:0], row.Data)
		return bytes.Contains(folded, sought)
	}}
}

// appendFolded is [fold] for texts that lie among other bytes. No byte before a text can
// join with its first to make a character.
func appendFolded(to, data []byte) []byte {
	for i := 0; i < len(data); {
		switch b := data[i]; {
		case 'A' <= b && b <= 'Z':
			to, i = append(to, b-'A'+'a'), i+1
		case b < utf8.RuneSelf:
			to, i = append(to, b), i+1
		default:
			r, size := utf8.DecodeRune(data[i:])
			to, i = utf8.AppendRune(to, unicode.ToLower(unicode.ToUpper(r))), i+size
		}
	}
	return to
}

func among[P interface{ GetPlayerId() string }](n needle, players []P) bool {
	return slices.ContainsFunc(players, func(p P) bool { return n.in(p.GetPlayerId()) })
}

// SearchRooms returns a page of the rooms in which a text appears.
func (h *Handlers) SearchRooms(ctx context.Context, _ *rpc.Call, req *lobbyv1.SearchRoomsRequest) (res *lobbyv1.SearchRoomsResponse, err error) {
	q, err := rooms.QueryOf(req)
	if err != nil {
		return nil, err
	}
	res = &lobbyv1.SearchRoomsResponse{}
	n, code := needleOf(req.Query), rooms.CanonicalCode(req.Query)
	sieve := n.sieve(key.Room(code))
	res.NextPageToken, err = page.ReadWith(ctx, h.Pages.Through(sieve), q.Query, req, room.Members, "", func(r *pb.Room, row fsm.Row) bool {
		res.Examined++
		keep := code == key.CodeOf(r.Id) || n.in(r.Id, r.Name, r.Mode, r.LastReason, r.ClosedReason) || among(n, r.Members)
		if keep {
			res.Rooms = append(res.Rooms, room.View(r, row.ReadAt))
		}
		return keep
	})
	res.Examined += sieve.Dropped
	return res, err
}

// SearchInstances returns a page of the instances in which a text appears.
func (h *Handlers) SearchInstances(ctx context.Context, _ *rpc.Call, req *lobbyv1.SearchInstancesRequest) (res *lobbyv1.SearchInstancesResponse, err error) {
	res = &lobbyv1.SearchInstancesResponse{}
	n, q := needleOf(req.Query), instance.Select(&lobbyv1.ListInstancesRequest{State: req.State, Fleet: req.Fleet})
	sieve := n.sieve("")
	res.NextPageToken, err = page.ReadWith(ctx, h.Pages.Through(sieve), q, req, seats.List, seats.LiveGroup, func(inst *pb.Instance, _ fsm.Row) bool {
		res.Examined++
		v := instance.View(inst)
		keep := n.in(v.Id, v.Fleet, v.Mode, v.HostId, v.Address, v.Region, v.MatchId, v.ClosedReason) || among(n, v.Seats)
		if keep {
			res.Instances = append(res.Instances, h.Monitor.AddUsage(v))
		}
		return keep
	})
	res.Examined += sieve.Dropped
	return res, err
}

// SearchMatches returns a page of the matches in which a text appears.
func (h *Handlers) SearchMatches(ctx context.Context, _ *rpc.Call, req *lobbyv1.SearchMatchesRequest) (res *lobbyv1.SearchMatchesResponse, err error) {
	if !slices.Contains([]string{"", match.StateLive, reasons.Settled, reasons.Ended, reasons.SettlementMissing}, req.State) {
		return nil, refusal.New(refuse.BadRequest, "state is %q; use live, settled, ended or settlement_missing", req.State)
	}
	res = &lobbyv1.SearchMatchesResponse{}
	n := needleOf(req.Query)
	sieve := n.sieve("")
	res.NextPageToken, err = page.ReadWith(ctx, h.Pages.Through(sieve), match.Select(req.State, req.PlayerId), req, match.Players, "", func(m *pb.Match, _ fsm.Row) bool {
		res.Examined++
		keep := n.in(m.Id, m.Mode, m.Cause, m.InstanceId, m.HostId, m.Venue.GetFleet(), m.Venue.GetBuildName(), m.Venue.GetRegion()) || among(n, m.Players)
		if keep {
			m.Result = nil
			res.Matches = append(res.Matches, match.View(m))
		}
		return keep
	})
	res.Examined += sieve.Dropped
	return res, err
}
