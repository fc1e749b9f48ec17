//go:build clients

package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/test/rig"
)

type object = map[string]any

// A line is one of a driver's.
type line struct {
	ID                                           int
	OK                                           json.RawMessage
	Error                                        *failure
	Event, Reason                                string
	Connected                                    bool
	Session, Room, Ticket, Message, Notification json.RawMessage
}

type failure struct {
	Code, Reason, Message string
	OutcomeUnknown        bool
}

// heard is what a driver's events have said so far.
type heard struct {
	connected bool
	// outages counts the times that it has stopped being connected.
	outages int
	session *lobbyv1.GetSessionResponse
	room    *lobbyv1.Room
	ticket  *lobbyv1.Ticket
	// These have the texts, the subjects and the reasons.
	messages, notifications, ends []string
}

// A process is one run of a driver.
type process struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	stderr strings.Builder // safe to read once exited is closed
	exited chan struct{}
	killed bool

	mu      sync.Mutex
	lastID  int
	answers map[int]line
	heard   heard
	// broken is why it can no longer be believed, and status is how it exited.
	broken, status error
}

func startProcess(t *testing.T, d driver) *process {
	p := &process{cmd: exec.Command(d.args[0], d.args[1:]...), exited: make(chan struct{}), answers: map[int]line{}}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), d.env...), &p.stderr
	p.input = must(p.cmd.StdinPipe())(t)
	output := must(p.cmd.StdoutPipe())(t)
	must(0, p.cmd.Start())(t)
	go p.read(output)
	t.Cleanup(func() {
		if t.Failed() {
			p.kill()
		}
		_ = p.input.Close() // It may have exited.
		defer time.AfterFunc(rig.Patience, func() { _ = p.cmd.Process.Kill() }).Stop()
		if <-p.exited; p.broken != nil || p.status != nil && !p.killed {
			t.Errorf("%s: the driver ended with %v", d.name, errors.Join(p.broken, p.status))
		}
		if t.Failed() && p.stderr.Len() > 0 {
			t.Logf("%s printed:\n%s", d.name, p.stderr.String())
		}
	})
	return p
}

func (p *process) kill() {
	p.killed = true
	_ = p.cmd.Process.Kill() // It may have exited.
	<-p.exited
}

func (p *process) read(output io.Reader) {
	defer close(p.exited)
	for in := json.NewDecoder(output); ; {
		var l line
		err := in.Decode(&l)
		if errors.Is(err, io.EOF) {
			break
		}
		p.mu.Lock()
		if err == nil {
			err = p.take(l)
		}
		p.broken = err
		p.mu.Unlock()
		if err != nil {
			_ = p.cmd.Process.Kill() // It may have exited.
			break
		}
	}
	p.status = p.cmd.Wait()
}

func (p *process) take(l line) (err error) {
	switch h := &p.heard; l.Event {
	case "":
		if _, twice := p.answers[l.ID]; twice {
			return fmt.Errorf("command %d was answered twice", l.ID)
		}
		p.answers[l.ID] = l
	case "state":
		room := decode[lobbyv1.Room](l.Room, &err)
		if room != nil && room.Id == h.room.GetId() && room.Version < h.room.Version {
			return fmt.Errorf("the room went back from version %d to %d", h.room.Version, room.Version)
		}
		if h.connected && !l.Connected {
			h.outages++
		}
		h.connected, h.room = l.Connected, room
		h.session, h.ticket = decode[lobbyv1.GetSessionResponse](l.Session, &err), decode[lobbyv1.Ticket](l.Ticket, &err)
	case "message":
		h.messages = append(h.messages, decode[lobbyv1.RoomMessage](l.Message, &err).GetText())
	case "notification":
		h.notifications = append(h.notifications, decode[lobbyv1.Notification](l.Notification, &err).GetSubject())
	case "end":
		h.ends = append(h.ends, l.Reason)
	default:
		return fmt.Errorf("there is no event %q", l.Event)
	}
	return err
}

// decode returns nil for a message that is absent, and adds any error to err.
func decode[M any, P interface {
	*M
	proto.Message
}](text json.RawMessage, err *error) P {
	if len(text) == 0 || string(text) == "null" {
		return nil
	}
	m := P(new(M))
	*err = errors.Join(*err, protojson.Unmarshal(text, m))
	return m
}

func (p *process) send(verb string, fields object) (id int, err error) {
	p.lastID++
	if fields == nil {
		fields = object{}
	}
	fields["id"], fields["do"] = p.lastID, verb
	return p.lastID, json.NewEncoder(p.input).Encode(fields)
}

// await returns once done, which may read the answers and what was heard, is true.
func (p *process) await(done func() bool) error {
	tick, limit := time.NewTicker(5*time.Millisecond), time.After(rig.Patience)
	defer tick.Stop()
	for {
		p.mu.Lock()
		ok, h := done(), p.heard
		p.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-tick.C:
		case <-p.exited:
			return errors.New("the driver has exited")
		case <-limit:
			return fmt.Errorf("it has connected=%t ends=%q messages=%q notifications=%q\nsession %v\nticket %v\nroom %.2000s",
				h.connected, h.ends, h.messages, h.notifications, h.session, h.ticket, h.room.String())
		}
	}
}
