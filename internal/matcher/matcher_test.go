package matcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lobbynode/lobbynode/cluster"
	"github.com/lobbynode/lobbynode/cluster/watch"
	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/key"
	"github.com/lobbynode/lobbynode/fsm/parties"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/fsm/rules"
	"github.com/lobbynode/lobbynode/internal/gamefile"
	"github.com/lobbynode/lobbynode/shard"
	"github.com/lobbynode/lobbynode/transport"
)

// plainQueue is the partition of those who have no version and no traits.
var plainQueue = key.Queue("m", parties.Partition("", nil))

// tickless is a real node whose queues are seen to change only when their number
// of tickets does, and never as time passes.
type tickless struct{ *cluster.Node }

func (n tickless) Subscribe(k fsm.Key, changed func()) *watch.Watcher {
	var watcher atomic.Pointer[watch.Watcher]
	last := int32(-1)
	watcher.Store(n.Node.Subscribe(k, func() {
		if w := watcher.Load(); w != nil {
			q, _ := fsm.Decode[pb.Queue](w.Latest().Row.Data)
			if q.Tickets == last {
				return
			}
			last = q.Tickets
		}
		changed()
	}))
	return watcher.Load()
}

// A lobby is a real node with a matcher.
type lobby struct {
	t        testing.TB
	matcher  *Matcher
	ctx      context.Context
	node     *cluster.Node
	registry *prometheus.Registry
}

func startLobby(t *testing.T, seenAs func(*cluster.Node) Cluster) *lobby {
	t.Parallel()
	return newLobby(t, seenAs)
}

func newLobby(t testing.TB, seenAs func(*cluster.Node) Cluster) *lobby {
	registry := prometheus.NewRegistry()
	m := New(slog.New(slog.NewTextHandler(t.Output(), nil)), registry)
	node, err := cluster.Start(cluster.Config{
		DataDir: t.TempDir(), Secret: []byte(cluster.NewSecret()), BootstrapExpect: 1, Shards: 1, Rules: rules.New(), Explain: m.Explain,
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	l := &lobby{t, m, ctx, node, registry}
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx, seenAs(node), 1) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

func (l *lobby) call(to fsm.Key, m fsm.Message, epoch uint64) []byte {
	l.t.Helper()
	header := &pb.Call{Origin: []byte(to), Id: []byte(rand.Text()), Epoch: epoch}
	if epoch != 0 {
		header.Caller = to.ID()
	}
	answer, err := l.node.Call(l.ctx, fsm.NewEnvelope(to, m, header))
	if err != nil || answer.Refusal != nil {
		l.t.Fatalf("%T: %v %v", m, err, answer)
	}
	return answer.Body
}

func (l *lobby) apply(keys string) {
	l.t.Helper()
	settings, err := gamefile.Parse([]byte("lobby.lease_ttl = '10m'\nfleet.f.command = ['/f']\n[mode.m]\nfleets = ['f']\n" + keys))
	if err != nil {
		l.t.Fatal(err)
	}
	l.call(key.Game, settings, 0)
}

func (l *lobby) quickPlay(player string, elo float64) {
	l.t.Helper()
	l.enter("m", player, l.login(player, elo))
}

func (l *lobby) login(player string, elo float64) (epoch uint64) {
	l.t.Helper()
	login := &pb.Login{Attributes: []*pb.Attribute{{Name: "elo", Value: &pb.Attribute_Number{Number: elo}}}}
	session, err := fsm.Decode[pb.Session](l.call(key.Player(player), login, 0))
	if err != nil {
		l.t.Fatal(err)
	}
	return session.Epoch
}

func (l *lobby) enter(mode, player string, epoch uint64) {
	l.t.Helper()
	l.call(key.Player(player), &pb.CreateRoom{Quick: true, Seed: []byte(rand.Text())[:16], Mode: mode}, epoch)
}

// awaitMatched waits until the histogram has counted so many tickets.
func (l *lobby) awaitMatched(tickets uint64) {
	l.t.Helper()
	for ; l.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		families, err := l.registry.Gather()
		if err != nil {
			l.t.Fatal(err)
		}
		if len(families) == 1 && families[0].GetName() == "lobbynode_queue_wait_seconds" && families[0].Metric[0].Histogram.GetSampleCount() == tickets {
			return
		}
	}
	l.t.Fatalf("%d tickets were never matched", tickets)
}

func TestAMatchFormsOnArrivalWithNoTick(t *testing.T) {
	l := startLobby(t, func(n *cluster.Node) Cluster { return tickless{n} })
	l.apply("team_size = 2")
	for i := range 4 {
		l.quickPlay(fmt.Sprint("p", i), 0)
	}
	l.awaitMatched(4)
}

func TestWaitingAloneMakesAMatchAndSoDoesANewRule(t *testing.T) {
	l := startLobby(t, func(n *cluster.Node) Cluster { return n })
	l.apply("team_size = 1\nrating = 'elo'\nrating_widen = 100\nrating_window_max = 300")
	l.quickPlay("ana", 1000)
	l.quickPlay("far", 5000)
	l.quickPlay("bo", 1250)
	l.quickPlay("further", 9000)
	l.awaitMatched(2)
	l.apply("team_size = 1")
	l.awaitMatched(4)
}

// lossy is a real node that loses the matcher's first calls.
type lossy struct {
	*cluster.Node
	calls *atomic.Int32
}

func (n lossy) Call(ctx context.Context, e *pb.Envelope) (*pb.Answer, error) {
	switch n.calls.Add(1) {
	case 1:
		return nil, errors.New("the call was lost")
	case 2:
		return &pb.Answer{}, nil // The queue took nothing.
	}
	return n.Node.Call(ctx, e)
}

func TestTicketsOfALostOrRefusedLineupAreMatchedAgain(t *testing.T) {
	l := startLobby(t, func(n *cluster.Node) Cluster { return lossy{n, new(atomic.Int32)} })
	l.apply("team_size = 1")
	l.quickPlay("ana", 0)
	l.quickPlay("bo", 0)
	l.awaitMatched(2)
}

func TestAnExplanationHasAllThatQueuedBeforeItInEveryPartition(t *testing.T) {
	l := startLobby(t, func(n *cluster.Node) Cluster { return n })
	l.apply("team_size = 1\nequal_attributes = ['elo']")
	explainer := &Explainer{Cluster: l.node}
	var rooms []string
	for i := range int32(6) {
		l.quickPlay(fmt.Sprint("p", i), float64(i))
		player, _, err := get[pb.Player](l.ctx, l.node, key.Player(fmt.Sprint("p", i)))
		if err != nil {
			t.Fatal(err)
		}
		rooms = append(rooms, player.RoomId)
		for place, room := range rooms {
			e, err := explainer.Explain(l.ctx, "m", room)
			if err != nil || e.GetWaitingFor() != "players" || i > 0 && e.Search.Exclusions[0].Tickets != i {
				t.Fatalf("with %d others: %v, %v", i, e, err)
			}
			// Clocks are compared across partitions only as well as they can be read at once.
			if position := e.Search.Position; position < 1 || position > i+1 || place == int(i) && i == 5 && position == 1 {
				t.Errorf("ticket %d of %d has the position %d", place+1, i+1, position)
			}
		}
	}
	for _, mode := range []string{"m", "unknown"} {
		if e, err := explainer.Explain(l.ctx, mode, "stranger"); e != nil || err != nil {
			t.Errorf("a room with no ticket in %s got %v, %v", mode, e, err)
		}
	}
}

// An oldLeader has these rows, and takes no questions.
type oldLeader map[fsm.Key]fsm.Message

func (oldLeader) Explain(context.Context, fsm.Key) ([]byte, error) { return nil, transport.ErrFailed }

func (o oldLeader) Get(_ context.Context, k fsm.Key) (row fsm.Row, _ error) {
	if m := o[k]; m != nil {
		row = fsm.Row{Key: k, Data: fsm.Encode(m)}
	}
	return row, nil
}

func (o oldLeader) Scan(ctx context.Context, prefix, _ fsm.Key) iter.Seq2[fsm.Row, error] {
	return func(yield func(fsm.Row, error) bool) {
		for k := range o {
			if strings.HasPrefix(string(k), string(prefix)) && !yield(o.Get(ctx, k)) {
				return
			}
		}
	}
}

func TestATicketIsExplainedUnderALeaderOfFormat1(t *testing.T) {
	q := queue(t, 2, 2)
	rows := oldLeader{key.Settings(fsm.Control): &pb.Settings{Modes: []*pb.ModeSettings{q.Mode}}}
	for _, room := range []string{"a", "b"} {
		rows[key.Room(room)] = &pb.Room{Search: &pb.Search{}}
		ticket := q.add(room, 1).Ticket
		ticket.Since, rows[key.Tickets.Key(key.Queue(q.Mode.Name, key.Whole), room)] = new(int64(0)), ticket
	}
	e, err := (&Explainer{Cluster: rows}).Explain(t.Context(), q.Mode.Name, "b")
	if err != nil || e.GetWaitingFor() != "players" || e.Search.SuitableTickets != 1 {
		t.Errorf("got %v, %v", e, err)
	}
}

// A stubbornQueue changes every millisecond, and takes no lineup.
type stubbornQueue struct {
	Cluster
	subscriber *watch.Subscriber
	q          Queue
	calls      atomic.Int32
	largest    atomic.Int32
}

func (s *stubbornQueue) Subscribe(k fsm.Key, changed func()) *watch.Watcher {
	return s.subscriber.Subscribe(k, changed)
}

func (*stubbornQueue) Layout() fsm.Layout { return fsm.Layout{Shards: 1} }

func (*stubbornQueue) Matched(fsm.Shard, time.Duration) {}

func (*stubbornQueue) Get(context.Context, fsm.Key) (fsm.Row, error) { return fsm.Row{Version: 1}, nil }

func (*stubbornQueue) Read(context.Context, fsm.Key) (shard.Reading, error) {
	return shard.Reading{}, errors.ErrUnsupported
}

func (s *stubbornQueue) Send(ctx context.Context, req *wire.Request) (*wire.Reply, error) {
	time.Sleep(time.Millisecond)
	n := req.GetPoll().Number
	changes := &wire.Changes{Batch: n, Entries: n, Rows: []*pb.Row{{Key: []byte(plainQueue), Data: fsm.Encode(&pb.Queue{Revision: n}), Version: n, ReadAt: s.q.Now}}}
	if n > 1 {
		changes.Partial = []uint32{0}
		return &wire.Reply{Changes: changes}, ctx.Err()
	}
	for _, t := range s.q.Tickets {
		changes.SubRows = append(changes.SubRows, &pb.Row{Key: []byte(key.Tickets.Key(plainQueue, t.RoomId)), Data: fsm.Encode(t), Version: 1})
	}
	return &wire.Reply{Changes: changes}, nil
}

func (s *stubbornQueue) Call(_ context.Context, e *pb.Envelope) (*pb.Answer, error) {
	s.calls.Add(1)
	batch, err := fsm.Decode[pb.Lineups](e.Body)
	s.largest.Store(max(s.largest.Load(), int32(len(batch.GetLineups()))))
	return &pb.Answer{}, err
}

func TestSkippedLineupsAreRetriedSlowlyAndInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stubbornQueue{q: queue(t, 2, 1)}
		for i := range 2 * batchPicks {
			s.q.add(fmt.Sprint(i), 1)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		s.subscriber = watch.NewSubscriber(ctx, s)
		defer s.subscriber.Close()
		<-New(slog.New(slog.DiscardHandler), nil).startWorker(ctx, s, s.q.Mode, plainQueue).done
		if passes := s.calls.Load() / 2; passes < 10 || passes > 20 || s.largest.Load() != batchPicks/2 {
			t.Errorf("%d passes in ten seconds, with up to %d lineups a call", passes, s.largest.Load())
		}
	})
}
