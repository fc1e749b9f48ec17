package chunkhttp

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

const (
	maxErrorBytes = 4 << 10
	// maxIdle is the connections to one node that are kept for another transfer.
	maxIdle = 32
)

// NewTransport returns what carries chunks, over the connections that dial makes.
func NewTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	t := &http.Transport{
		Protocols: new(http.Protocols), DialContext: dial, DisableCompression: true,
		MaxIdleConnsPerHost: maxIdle,
		IdleConnTimeout:     50 * time.Second, // before a balancer closes it, commonly at 60 s
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// A Client is the [chunk.Store] at one URL. It makes one attempt at each request.
type Client struct {
	URL       string
	Transport http.RoundTripper
	// Key, if set, returns the API key.
	Key func() string
	// Patience is how long the other end may be silent. It has storeTimeout more to store a batch.
	Patience time.Duration
}

// An Error is a node's refusal. It is a [*connect.Error], as those of the rest of the API are,
// and also the error of package chunk that it stands for, if there is one.
type Error struct {
	// Reason is its name in the API, or "" if whatever answered gave none.
	Reason string
	wire   *connect.Error
}

func (e *Error) Error() string { return e.wire.Message() }
func (e *Error) Unwrap() error { return e.wire }

// Is matches the error that the reason names.
func (e *Error) Is(target error) bool { return e.Reason != "" && e.Reason == Reason(target) }

// Get implements [chunk.Store].
func (c *Client) Get(ctx context.Context, d chunk.Digest, buf []byte) (got chunk.Chunk, err error) {
	read := func(body io.Reader, size int64) (err error) {
		if size < 0 { // A proxy has dropped the length.
			data, err := io.ReadAll(io.LimitReader(body, chunk.MaxBytes))
			if err == nil {
				got, err = chunk.Verify(d, data)
			}
			return err
		}
		got, err = chunk.Read(body, d, size, buf)
		return err
	}
	path := chunksPath + "/" + d.String()
	err = c.do(ctx, http.MethodGet, path+"?"+unverified, nil, c.Patience, read)
	if errors.Is(err, chunk.ErrDamaged) || errors.Is(err, io.ErrUnexpectedEOF) {
		// This time the node verifies its copy, and so finds that it needs another.
		err = c.do(ctx, http.MethodGet, path, nil, c.Patience, read)
	}
	return got, err
}

// Stream calls use with chunks, verified and in order, until that returns false. It may also
// stop early with no error, at a chunk that is missing, damaged or forbidden: Get says which.
func (c *Client) Stream(ctx context.Context, digests []chunk.Digest, buf []byte, use func(chunk.Chunk) bool) error {
	return c.do(ctx, http.MethodPost, streamPath, net.Buffers{joinDigests(digests)}, c.Patience, func(body io.Reader, _ int64) error {
		return readStream(body, digests, buf, use)
	})
}

func readStream(body io.Reader, digests []chunk.Digest, buf []byte, use func(chunk.Chunk) bool) error {
	var length [lengthBytes]byte
	for _, d := range digests {
		if _, err := io.ReadFull(body, length[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c, err := chunk.Read(body, d, int64(binary.BigEndian.Uint32(length[:])), buf)
		switch {
		case errors.Is(err, chunk.ErrDamaged):
			return nil
		case err != nil:
			return err
		case !use(c):
			return nil
		}
	}
	_, _ = body.Read(length[:]) // Reaching the end keeps the connection.
	return nil
}

// Lacks implements [chunk.Store].
func (c *Client) Lacks(ctx context.Context, digests []chunk.Digest) ([]chunk.Digest, error) {
	return c.Ask(ctx, lacksPath, digests)
}

// Ask posts digests to a path, and returns those that it answers with.
func (c *Client) Ask(ctx context.Context, path string, digests []chunk.Digest) (answer []chunk.Digest, _ error) {
	for some := range slices.Chunk(digests, MaxDigests) {
		err := c.do(ctx, http.MethodPost, path, net.Buffers{joinDigests(some)}, c.Patience, func(body io.Reader, _ int64) error {
			more, err := readDigests(body)
			answer = append(answer, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return answer, nil
}

// Put implements [chunk.Store].
func (c *Client) Put(ctx context.Context, chunks ...chunk.Chunk) error {
	return c.Send(ctx, chunksPath, chunks)
}

// Send posts chunks to a path, in batches.
func (c *Client) Send(ctx context.Context, path string, chunks []chunk.Chunk) error {
	if _, err := chunk.Measure(chunks); err != nil {
		return err
	}
	for batch := range chunk.Batches(chunks) {
		body := make(net.Buffers, 0, 2*len(batch))
		for _, one := range batch {
			d := one.Digest()
			body = append(body, binary.BigEndian.AppendUint32(d[:], uint32(len(one.Data()))), one.Data())
		}
		if err := c.do(ctx, http.MethodPost, path, body, c.Patience+storeTimeout, nil); err != nil {
			return err
		}
	}
	return nil
}

// Post sends an empty request to a path.
func (c *Client) Post(ctx context.Context, path string) error {
	return c.do(ctx, http.MethodPost, path, nil, c.Patience, nil)
}

// do makes a request, and follows no redirect, which would hand the key to another host.
func (c *Client) do(ctx context.Context, method, path string, body net.Buffers, patience time.Duration, read func(io.Reader, int64) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer for %v", patience)) })
	defer silence.Stop()
	x := &exchange{moved: func() { silence.Reset(patience) }}
	defer x.end()

	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, nil)
	if err != nil {
		return err
	}
	for _, part := range body {
		req.ContentLength += int64(len(part))
	}
	if req.ContentLength > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(x.watch(new(slices.Clone(body)))), nil }
		req.Body, _ = req.GetBody()
		req.Header.Set("Content-Type", contentType)
	}
	req.Header["Idempotency-Key"] = nil // Lets net/http repeat it, if an idle connection has died.
	if c.Key != nil && c.Key() != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key())
	}
	res, err := c.Transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	switch {
	case res.StatusCode != http.StatusOK:
		return refusalIn(res)
	case res.Header.Get("Content-Type") != contentType:
		// Some other server's 200 must not pass for a stored batch.
		return refusalIn(res)
	case read == nil:
		return nil
	}
	answer := res.Body
	return read(readerFunc(func(p []byte) (int, error) {
		defer x.moved()
		return answer.Read(p)
	}), res.ContentLength)
}

func refusalIn(res *http.Response) error {
	reason := res.Header.Get(reasonHeader)
	var f failure
	if json.NewDecoder(io.LimitReader(res.Body, maxErrorBytes)).Decode(&f) != nil || f.Message == "" || reason == "unknown_method" {
		reason = ""
		f = failure{connect.CodeUnavailable, fmt.Sprintf("HTTP status %d, from something that has no store, such as a proxy or a node of an earlier release", res.StatusCode)}
	}
	wire := connect.NewWireError(f.Code, errors.New(f.Message))
	wire.Meta().Set(reasonHeader, reason)
	return &Error{reason, wire}
}

// An exchange lends a request's bytes to net/http, which may go on reading them after the
// request has failed, when their owner is already filling them again.
type exchange struct {
	moved func()
	mu    sync.Mutex
	ended bool
}

func (x *exchange) watch(body io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.ended {
			return 0, net.ErrClosed
		}
		x.moved()
		return body.Read(p)
	})
}

func (x *exchange) end() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.ended = true
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
