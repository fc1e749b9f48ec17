package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

var (
	// ErrNotSent marks an error after which the peer cannot have seen the request.
	ErrNotSent = errors.New("not sent")
	// ErrFailed marks an error that the peer reported, and that a retry would repeat.
	ErrFailed = errors.New("the peer failed the request")

	errAbandoned = errors.New("abandoned")
)

// A client is the one connection that carries this node's requests to another.
type client struct {
	link
	connected chan struct{}

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan frame
}

// Call sends a request to a node and waits for the reply, for as long as the
// node shows signs of life. It gives up when ctx ends or when abandon, which may
// be nil, is closed; the handler's context then ends too.
func (t *Transport) Call(ctx context.Context, node string, request []byte, abandon <-chan struct{}) ([]byte, error) {
	if len(request) > MaxMessageBytes {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, tooLarge(len(request)))
	}
	c, err := t.connect(ctx, node, abandon)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	id, reply := c.expect()
	out := c.out
	for err == nil {
		select {
		case out <- frame{requestFrame, id, request}:
			out = nil
		case f := <-reply:
			if f.kind == failureFrame {
				return nil, fmt.Errorf("%w: %s", ErrFailed, f.body)
			}
			return f.body, nil
		case <-c.ctx.Done():
			err = fmt.Errorf("lost node %s: %w", node, context.Cause(c.ctx))
		case <-ctx.Done():
			err = ctx.Err()
		case <-abandon:
			err = errAbandoned
		}
	}
	c.take(id)
	if out != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	c.send(frame{kind: cancelFrame, id: id})
	return nil, err
}

// connect returns the connection to a node. Callers share one attempt to dial.
func (t *Transport) connect(ctx context.Context, node string, abandon <-chan struct{}) (*client, error) {
	c := t.client(node)
	if c == nil {
		return nil, net.ErrClosed
	}
	select {
	case <-c.connected:
		return c, nil
	default: // Spares the usual case the locks of a full select.
	}
	select {
	case <-c.connected:
		return c, nil
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-abandon:
		return nil, errAbandoned
	}
}

func (t *Transport) client(node string) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.clients[node]; c != nil && c.ctx.Err() == nil {
		return c
	}
	if t.ctx.Err() != nil {
		return nil
	}
	c := &client{link: newLink(t.ctx), connected: make(chan struct{}), waiting: map[uint64]chan frame{}}
	t.clients[node] = c
	t.wg.Go(func() { t.runClient(node, c) })
	return c
}

func (t *Transport) runClient(node string, c *client) {
	if conn, err := t.dial(c.ctx, node, requestChannel); err != nil {
		c.fail(err)
	} else {
		close(c.connected)
		c.run(conn, c.receive)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clients[node] == c {
		delete(t.clients, node)
	}
}

func (c *client) receive(f frame) {
	if f.kind != replyFrame && f.kind != failureFrame {
		return
	}
	if reply := c.take(f.id); reply != nil {
		reply <- f
	}
}

func (c *client) expect() (id uint64, reply chan frame) {
	reply = make(chan frame, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	c.waiting[c.lastID] = reply
	return c.lastID, reply
}

func (c *client) take(id uint64) chan frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply := c.waiting[id]
	delete(c.waiting, id)
	return reply
}
