package rig

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
)

// A Remote is one connection to a stunt server's game port. It takes no seat
// until it sends "join".
type Remote struct {
	conn    net.Conn
	answers chan string
	kicks   chan string
}

// DialStunt connects to a stunt server.
func DialStunt(ctx context.Context, address string, port int32) (*Remote, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort(address, int(port)))
	if err != nil {
		return nil, err
	}
	r := &Remote{conn, make(chan string, 16), make(chan string, 16)}
	go r.read()
	return r, nil
}

func (r *Remote) read() {
	defer close(r.answers)
	defer close(r.kicks)
	for lines := bufio.NewScanner(r.conn); lines.Scan(); {
		if reason, kicked := strings.CutPrefix(lines.Text(), "kicked "); kicked {
			r.kicks <- reason
		} else {
			r.answers <- lines.Text()
		}
	}
}

// Send starts a script that will not answer, such as "exit 3" or "hang".
func (r *Remote) Send(script string) error {
	_, err := fmt.Fprintln(r.conn, script)
	return err
}

// Do runs a script and returns its answer.
func (r *Remote) Do(ctx context.Context, script string) (string, error) {
	if err := r.Send(script); err != nil {
		return "", err
	}
	line, err := receive(ctx, r.answers)
	if complaint, failed := strings.CutPrefix(line, "error "); failed {
		return "", errors.New(complaint)
	}
	return strings.TrimPrefix(line, "ok "), err
}

// Kicked waits for the connection to lose its seat, and says why.
func (r *Remote) Kicked(ctx context.Context) (string, error) { return receive(ctx, r.kicks) }

func receive(ctx context.Context, lines <-chan string) (string, error) {
	select {
	case line, ok := <-lines:
		if !ok {
			return "", errors.New("the game server hung up")
		}
		return line, nil
	case <-ctx.Done():
		return "", fmt.Errorf("the game server is silent: %w", ctx.Err())
	}
}

// Close hangs up, as a crashed player would.
func (r *Remote) Close() {
	r.conn.Close()
	for range r.answers { //nolint:revive // draining waits for the reader
	}
}
