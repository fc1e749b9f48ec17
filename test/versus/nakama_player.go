package main

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// These number the fields of the envelope on Nakama's socket. So few messages are
// needed that they are written and read by number, with the names in comments.
const (
	nakamaCallID        = 1
	nakamaChannel       = 2
	nakamaChannelJoin   = 3
	nakamaMessage       = 5
	nakamaMessageSend   = 7
	nakamaError         = 11
	nakamaMatchmakerAdd = 19
	nakamaMatched       = 20
	nakamaParty         = 34
	nakamaPartyCreate   = 35
	nakamaPartyJoin     = 36
	nakamaPartyLeave    = 37
	nakamaPartyPresence = 50
)

// A message is encoded protobuf.
type message []byte

func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

// fields yields the strings and messages in m.
func (m message) fields() iter.Seq2[protowire.Number, message] {
	return func(yield func(protowire.Number, message) bool) {
		for rest := m; len(rest) > 0; {
			field, kind, n := protowire.ConsumeField(rest)
			if n < 0 {
				return
			}
			if kind == protowire.BytesType {
				if value, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(field):]); !yield(field, value) {
					return
				}
			}
			rest = rest[n:]
		}
	}
}

func (m message) get(wanted protowire.Number) string {
	for field, value := range m.fields() {
		if field == wanted {
			return string(value)
		}
	}
	return ""
}

type nakamaPlayer struct {
	*line
	calls int

	// The line's lock guards these.
	answered, party, channel string
	present                  map[string]bool // by session
}

func (p *nakamaPlayer) receive(l *line, envelope []byte) error {
	for kind, body := range message(envelope).fields() {
		switch kind {
		case nakamaCallID:
			p.answered = string(body)
		case nakamaError:
			p.answered = ""
			return fmt.Errorf("an error from Nakama: %s", body.get(2))
		case nakamaParty:
			p.party = body.get(1)
			p.note(body, 7, 0) // presences
		case nakamaPartyPresence:
			p.note(body, 2, 3) // joins, leaves
		case nakamaChannel:
			p.channel = body.get(1)
		case nakamaMessage:
			l.heard = body.get(6) // content
		case nakamaMatched:
			l.match = body.get(3) // token
		}
	}
	l.members = len(p.present)
	return nil
}

// note applies the fields of a message that list who has come and who has gone.
func (p *nakamaPlayer) note(m message, come, gone protowire.Number) {
	const sessionID = 2
	for field, presence := range m.fields() {
		switch field {
		case come:
			p.present[presence.get(sessionID)] = true
		case gone:
			delete(p.present, presence.get(sessionID))
		}
	}
}

func (p *nakamaPlayer) call(ctx context.Context, kind protowire.Number, body message) error {
	p.calls++
	id := strconv.Itoa(p.calls)
	if err := p.send(message{}.text(nakamaCallID, id).text(kind, string(body))); err != nil {
		return err
	}
	return p.until(ctx, func() bool { return p.answered == id })
}

// read returns one of the fields that receive writes.
func (p *nakamaPlayer) read(field *string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *field
}

func (p *nakamaPlayer) online(context.Context) error { return nil }

func (p *nakamaPlayer) host(ctx context.Context) (string, error) {
	err := p.call(ctx, nakamaPartyCreate, message{}.number(1, 1).number(2, partySize).number(4, 1)) // open, max_size, hidden
	return p.read(&p.party), err
}

func (p *nakamaPlayer) join(ctx context.Context, party string) error {
	p.mu.Lock()
	clear(p.present)
	p.members = 0
	p.mu.Unlock()
	return p.call(ctx, nakamaPartyJoin, message{}.text(1, party))
}

func (p *nakamaPlayer) leave(ctx context.Context) error {
	return p.call(ctx, nakamaPartyLeave, message{}.text(1, p.read(&p.party)))
}

func (p *nakamaPlayer) listen(ctx context.Context, stored bool) error {
	const room = 1
	name, persistence := p.read(&p.party), message{}
	if stored {
		name, persistence = name+".stored", persistence.number(1, 1)
	}
	return p.call(ctx, nakamaChannelJoin, message{}.text(1, name).number(2, room).text(3, string(persistence))) // target, type, persistence
}

func (p *nakamaPlayer) say(ctx context.Context, text string) error {
	return p.call(ctx, nakamaMessageSend, message{}.text(1, p.read(&p.channel)).text(2, text))
}

func (p *nakamaPlayer) queue(ctx context.Context) (string, error) {
	ticket := message{}.number(1, partySize).number(2, partySize).text(3, "*") // min_count, max_count, query
	if err := p.call(ctx, nakamaMatchmakerAdd, ticket); err != nil {
		return "", err
	}
	return p.matched(ctx)
}
