package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
)

// colyseus is one process of colyseus/server.ts.
type colyseus struct{ *peer }

func openColyseus(ctx context.Context, s *settings, dir string) (venue, error) {
	p, err := newPeer(1)
	if err != nil {
		return nil, err
	}
	ip, port := p.block.IP(0), strconv.Itoa(p.block.Port())
	p.address, p.Name, p.LogPath = ip+":"+port, "Colyseus", filepath.Join(dir, "colyseus.log")
	p.Args, p.Env = []string{s.node, s.colyseus, ip, port}, []string{"NODE_ENV=production"}
	c := colyseus{p}
	if err := p.serve(ctx, c); err != nil {
		return nil, errors.Join(fmt.Errorf("running Colyseus, which needs Node.js 22.18 or later (see -node): %w", err), p.close())
	}
	return c, nil
}

// The first byte of a message, in Colyseus's protocol.
const (
	colyseusJoin  = 10
	colyseusError = 11
	colyseusLeave = 12
	colyseusData  = 13
	colyseusBytes = 17
)

// The second byte of colyseusBytes, as in server.ts.
const (
	colyseusMembers = 1
	colyseusChat    = 2
)

// seatsRoom finds the room in the MessagePack of a seat reservation, which spares a decoder.
var seatsRoom = regexp.MustCompile(`(?s)seat.*roomId.([\w-]{9})`)

// A colyseusPlayer has a socket only while they are in a room.
type colyseusPlayer struct {
	*line
	server *peer
	token  string
}

func (c colyseus) login(ctx context.Context, n int) (player, error) {
	var got struct{ Token string }
	err := c.post(ctx, "/login/"+playerID(n), "", "{}", &got)
	return &colyseusPlayer{server: c.peer, token: got.Token}, err
}

// enter reserves a seat over HTTP, and takes it with a new socket.
func (p *colyseusPlayer) enter(ctx context.Context, how, options string) (room string, err error) {
	var seat struct{ ProcessID, RoomID, SessionID string }
	if err := p.server.post(ctx, "/matchmake/"+how, "Bearer "+p.token, options, &seat); err != nil {
		return "", err
	}
	var admitted bool
	p.line, err = p.server.dial(ctx, "/"+seat.ProcessID+"/"+seat.RoomID+"?sessionId="+seat.SessionID, func(l *line, m []byte) error {
		switch {
		case len(m) < 2:
		case m[0] == colyseusError:
			return fmt.Errorf("an error from Colyseus: %q", m)
		case m[0] == colyseusJoin:
			admitted = true
			return l.send([]byte{colyseusJoin})
		case m[0] == colyseusBytes && m[1] == colyseusMembers:
			l.members = 1 + bytes.Count(m[2:], []byte(","))
		case m[0] == colyseusBytes && m[1] == colyseusChat:
			l.heard = string(m[2:])
		case m[0] == colyseusData:
			if found := seatsRoom.FindSubmatch(m); found != nil {
				l.match = string(found[1])
				return l.send(append([]byte{colyseusData}, "\xa7confirm"...))
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return seat.RoomID, p.until(ctx, func() bool { return admitted })
}

func (p *colyseusPlayer) online(ctx context.Context) error {
	_, err := p.enter(ctx, "joinOrCreate/hall", "{}")
	return err
}

func (p *colyseusPlayer) host(ctx context.Context) (string, error) {
	return p.enter(ctx, "create/party", "{}")
}

func (p *colyseusPlayer) join(ctx context.Context, party string) error {
	_, err := p.enter(ctx, "joinById/"+party, "{}")
	return err
}

// leave is answered by the closing of the socket.
func (p *colyseusPlayer) leave(ctx context.Context) error {
	defer p.hangUp()
	if err := p.send([]byte{colyseusLeave}); err != nil {
		return err
	}
	return p.until(ctx, func() bool { return p.failure != nil })
}

func (p *colyseusPlayer) say(_ context.Context, text string) error {
	return p.send(append([]byte{colyseusBytes, colyseusChat}, text...))
}

func (p *colyseusPlayer) queue(ctx context.Context) (string, error) {
	if _, err := p.enter(ctx, "joinOrCreate/queue", `{"rank":1}`); err != nil {
		return "", err
	}
	return p.matched(ctx)
}
