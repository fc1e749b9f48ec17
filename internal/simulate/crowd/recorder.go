package crowd

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
)

// ErrFull says that a recording has as much as [Read] takes.
var ErrFull = errors.New("the recording is as large as a simulation takes")

// A Recorder writes down each party that enters a queue after its stream has begun.
type Recorder struct {
	To               io.Writer
	Tickets, Players int

	size  int
	began *time.Duration
	// These keep a party from being written again: when its match fails and it returns to its
	// place, and when the stream reconnects or corrects its time.
	seen    map[arrival]bool
	tickets map[string]bool
}

type arrival struct {
	roomID string
	at     time.Duration
}

// Add takes the next message of the queue's stream. It writes only whole lines.
func (r *Recorder) Add(news *lobbyv1.WatchQueueResponse) error {
	if r.began == nil {
		r.began, r.seen, r.tickets = new(news.Now.AsDuration()), map[arrival]bool{}, map[string]bool{}
	}
	for _, t := range news.Tickets {
		a := arrival{t.RoomId, t.Since.AsDuration() - *r.began}
		known := r.seen[a] || r.tickets[t.Id]
		if r.seen[a], r.tickets[t.Id] = true, true; a.at <= 0 || known {
			continue
		}
		text, err := json.Marshal(lineOf(t, a.at))
		if err != nil {
			return err
		}
		if r.size += len(text) + 1; r.size > maxBytes || r.Players+len(t.Players) > MaxPlayers || a.at > MaxSpan {
			return ErrFull
		}
		if _, err := r.To.Write(append(text, '\n')); err != nil {
			return err
		}
		r.Tickets, r.Players = r.Tickets+1, r.Players+len(t.Players)
	}
	return nil
}

func lineOf(t *lobbyv1.QueueTicket, at time.Duration) line {
	l := line{At: new(float64(at.Milliseconds()) / 1000), Version: t.ClientVersion, Latencies: map[string]float64{}, Equal: t.EqualAttributes}
	for region, millis := range t.Latencies {
		l.Latencies[region] = float64(millis)
	}
	if t.Rating != 0 {
		l.Rating = &t.Rating
	}
	for _, p := range t.Players {
		l.Players = append(l.Players, player{p.PlayerId, p.Roles, p.Attributes, p.Preferences})
	}
	return l
}
