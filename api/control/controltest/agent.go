// Package controltest is a scripted agent, on real loopback sockets, for the
// tests of a game server. It answers HELLO and HEARTBEAT by itself; the test
// decides everything else. Use it from the test's own goroutine.
package controltest

import (
	"crypto/rand"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
	"github.com/lobbynode/lobbynode/api/token"
)

// patience bounds every wait, so that a missing line fails the test.
const patience = 30 * time.Second

// InstanceID is the instance that an Agent expects.
const InstanceID = "test-instance"

// Agent waits for one game server.
type Agent struct {
	// Env is the environment to give the game server.
	Env map[string]string

	t        testing.TB
	listener *net.TCPListener
	signer   *token.Signer
}

// NewAgent returns an agent that lasts as long as the test.
func NewAgent(t testing.TB) *Agent {
	t.Helper()
	signer, err := token.NewEd25519Signer("test-key", []byte(rand.Text() + rand.Text())[:32])
	check(t, err)
	listener, game, health := listen(t), listen(t), listen(t)
	t.Cleanup(func() { listener.Close() })
	defer game.Close()
	defer health.Close()
	return &Agent{t: t, listener: listener, signer: signer, Env: map[string]string{
		control.EnvInstanceID:    InstanceID,
		control.EnvBind:          "127.0.0.1",
		control.EnvPort:          strconv.Itoa(game.Addr().(*net.TCPAddr).Port),
		control.EnvHealthPort:    strconv.Itoa(health.Addr().(*net.TCPAddr).Port),
		control.EnvControlAddr:   listener.Addr().String(),
		control.EnvControlSecret: rand.Text(),
		control.EnvJoinKeys:      string(token.Keys{signer.Key()}.JWKS()),
		control.EnvLostTimeout:   "60",
	}}
}

func listen(t testing.TB) *net.TCPListener {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Token signs c. If they are unset, it fills in the instance, the role, the ID
// and the times.
func (a *Agent) Token(c token.Claims) string {
	a.t.Helper()
	if c.InstanceID == "" {
		c.InstanceID = InstanceID
	}
	if c.Role == "" {
		c.Role = token.RolePlayer
	}
	if c.ID == "" {
		c.ID = rand.Text()
	}
	if c.IssuedAt == 0 {
		c.IssuedAt, c.ExpiresAt = time.Now().Unix(), time.Now().Add(time.Minute).Unix()
	}
	signed, err := a.signer.Sign(c)
	check(a.t, err)
	return signed
}

// Probe reads the game server's health line.
func (a *Agent) Probe() (control.Health, error) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+a.Env[control.EnvHealthPort])
	if err != nil {
		return control.Health{}, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return control.Health{}, err
	}
	return control.ReadHealth(conn)
}

// Accept waits for the game server to dial, checks its HELLO and accepts it.
func (a *Agent) Accept() *Link {
	a.t.Helper()
	return a.Answer(control.Ack{})
}

// Answer is Accept with a chosen answer to HELLO.
func (a *Agent) Answer(answer control.Ack) *Link {
	a.t.Helper()
	check(a.t, a.listener.SetDeadline(time.Now().Add(patience)))
	conn, err := a.listener.Accept()
	check(a.t, err)
	l := &Link{
		Conn: conn, t: a.t, writer: control.NewWriter(conn),
		lines: make(chan control.Line, 4096), seen: map[uint64]bool{},
	}
	var wg sync.WaitGroup
	wg.Go(l.read)
	a.t.Cleanup(func() {
		conn.Close()
		wg.Wait()
	})
	want := control.Hello{Protocol: control.Protocol, InstanceID: InstanceID, Secret: a.Env[control.EnvControlSecret]}
	l.Reply(l.Expect(want), answer)
	return l
}
