package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"connectrpc.com/connect"
	"github.com/coder/websocket"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/internal/cork"
)

// dialLink returns a link that lasts no longer than ctx. The caller must run it.
func dialLink(ctx context.Context, n *nodes, node int64, maxCalls int) (*link, error) {
	dialing, cancel := context.WithTimeout(ctx, 2*pingAfter)
	defer cancel()
	url := n.urls[node].JoinPath("/v1/socket").String()
	upgrade := &corking{transport: n.upgrader(node)}
	dialer := &http.Client{Transport: upgrade, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	heard := newHearing()
	conn, response, err := websocket.Dial(dialing, url, &websocket.DialOptions{HTTPClient: dialer, OnPingReceived: heard.ping}) //nolint:bodyclose // Dial does.
	if err != nil {
		return nil, handshakeError(response, err)
	}
	conn.SetReadLimit(maxResponse)
	heard.frame()
	l := &link{
		node: node, conn: conn, cork: upgrade.cork, asked: make(chan *lobbyv1.Move, 1), finished: make(chan struct{}),
		slots: make(chan struct{}, maxCalls), out: make(chan []byte, maxCalls+1), // One more for a move's last frame.
		heard: heard, lastID: pingID, pending: map[uint32]chan reply{},
	}
	l.done, l.end = context.WithCancelCause(ctx)
	return l, nil
}

// corking puts a cork in the connection that an upgrade returns.
type corking struct {
	transport *http.Transport
	cork      *cork.Writer
}

func (c *corking) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		c.cork = cork.New(conn)
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{conn, c.cork}
	}
	return response, nil
}

// handshakeError keeps a node's words, and the wait that a busy one asks for.
func handshakeError(response *http.Response, err error) error {
	if response == nil {
		return err
	}
	var body struct{ Message string }
	_ = json.NewDecoder(response.Body).Decode(&body) // A proxy's answer has only its status.
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return fromSocket(&lobbyv1.SocketError{
		Code: connect.CodeUnavailable.String(), Reason: response.Header.Get(reasonHeader), RetryAfter: &durationpb.Duration{Seconds: int64(seconds)},
		Message: fmt.Sprintf("/v1/socket answered HTTP %d %s", response.StatusCode, body.Message),
	})
}
