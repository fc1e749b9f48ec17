package gameserver_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/api/control/controltest"
	"github.com/lobbynode/lobbynode/api/token"
	"github.com/lobbynode/lobbynode/gameserver"
)

const patience = 30 * time.Second

// rig is a server linked to a scripted agent.
type rig struct {
	*controltest.Link
	t     *testing.T
	agent *controltest.Agent
	srv   *gameserver.Server
	match *gameserver.Match
}

func newAgent(t *testing.T) *controltest.Agent {
	agent := controltest.NewAgent(t)
	for name, value := range agent.Env {
		t.Setenv(name, value)
	}
	return agent
}

func start(t *testing.T, tweaks ...func(*gameserver.Config)) *rig {
	t.Helper()
	r := &rig{t: t, agent: newAgent(t)}
	cfg, err := gameserver.FromEnv()
	r.check(err)
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	for _, tweak := range tweaks {
		tweak(&cfg)
	}
	r.srv, err = gameserver.Start(cfg)
	r.check(err)
	t.Cleanup(r.srv.Close)
	r.Link = r.agent.Accept()
	return r
}

// playing returns a rig whose server has accepted the two-seat match m1.
func playing(t *testing.T, tweaks ...func(*gameserver.Config)) *rig {
	t.Helper()
	r := start(t, tweaks...)
	r.begin("m1")
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) offer(m control.SetMatch) {
	r.t.Helper()
	r.Send(m)
	var err error
	r.match, err = r.srv.NextMatch(r.t.Context())
	r.check(err)
}

func (r *rig) begin(id string) {
	r.t.Helper()
	r.offer(control.SetMatch{MatchID: id, Capacity: 2})
	r.match.Accept()
	r.Expect(control.Ack{})
}

func (r *rig) token(player string, gen uint64) string {
	return r.agent.Token(token.Claims{PlayerID: player, MatchID: r.match.ID, Gen: gen})
}

// admit seats a player and leaves the CONNECT to the test.
func (r *rig) admit(player string, gen uint64) *gameserver.Player {
	r.t.Helper()
	p, err := r.srv.Admit(r.token(player, gen))
	r.check(err)
	return p
}

func (r *rig) join(player string, gen uint64) *gameserver.Player {
	r.t.Helper()
	p := r.admit(player, gen)
	r.accept(r.seat(player, gen))
	return p
}

func (r *rig) seat(player string, gen uint64) control.Connect {
	return control.Connect{MatchID: r.match.ID, PlayerID: player, Gen: gen}
}

func (r *rig) accept(want control.Message) {
	r.t.Helper()
	r.Reply(r.Expect(want), control.Ack{})
}

// quiet fails if the server has sent anything. Once it returns, the server has
// also read all that the agent has sent.
func (r *rig) quiet() {
	r.t.Helper()
	for range 2 { // a reply can overtake a request in one flush, but not in two
		seq := r.Send(control.Heartbeat{})
		if line := r.Expect(control.Ack{}); line.Seq != seq {
			r.t.Fatalf("an unexpected answer to line %d", line.Seq)
		}
	}
}

func (r *rig) redial() {
	r.t.Helper()
	r.Conn.Close()
	r.Link = r.agent.Accept()
}

func (r *rig) refused(joinToken, want string) {
	r.t.Helper()
	if _, err := r.srv.Admit(joinToken); reason(err) != want {
		r.t.Fatalf("got %v, want %s", err, want)
	}
}

func (r *rig) dropped(p *gameserver.Player, want string) {
	r.t.Helper()
	if await(r.t, p.Done()); p.Reason() != want {
		r.t.Fatalf("%s was dropped as %q, want %q", p.ID, p.Reason(), want)
	}
}

func (r *rig) healthy(players int, state string) {
	r.t.Helper()
	h, err := r.agent.Probe()
	if err != nil || h.Players != players || h.State != state || h.InstanceID != controltest.InstanceID {
		r.t.Fatalf("health is %v, %v; want %d players and %s", h, err, players, state)
	}
}

func reason(err error) string {
	if e, ok := errors.AsType[*gameserver.Error](err); ok {
		return e.Reason
	}
	return fmt.Sprint(err)
}

func await[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("timed out")
	}
	return v
}

func async(f func() error) <-chan error {
	c := make(chan error, 1)
	go func() { c <- f() }()
	return c
}
