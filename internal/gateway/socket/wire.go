package socket

import (
	"bufio"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/lobbynode/lobbynode/internal/cork"
)

const (
	// Most calls fit the first of these, and larger ones bypass it. The second holds only a control frame,
	// as messages gather in the cork's shared buffers. Those of net/http would be a third of an idle socket's memory.
	socketReadBuffer  = 256
	socketWriteBuffer = 128
	// backendReadBuffer takes a few hundred frames in one system call.
	backendReadBuffer = 32 << 10
)

// A wire is the connection beneath a socket.
type wire struct {
	net.Conn
	cork  *cork.Writer
	ahead atomic.Pointer[bufio.Reader]
}

func (w *wire) Read(p []byte) (int, error) {
	if ahead := w.ahead.Load(); ahead != nil {
		return ahead.Read(p)
	}
	return w.Conn.Read(p)
}

// readAhead gives the wire a large buffer. It may be called once.
func (w *wire) readAhead() { w.ahead.Store(bufio.NewReaderSize(w.Conn, backendReadBuffer)) }

func (w *wire) cut() {
	conn := w.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // Closing TLS would wait to say goodbye.
	}
	_ = conn.Close() // Fails only if it has closed already.
}

// A leanHijacker hands over a wire with small buffers, and remembers it.
type leanHijacker struct {
	http.ResponseWriter
	wire *wire
}

func (h *leanHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.wire = &wire{Conn: conn, cork: cork.New(conn)}
	reader := buffers.Reader
	if reader.Buffered() == 0 {
		reader = bufio.NewReaderSize(h.wire, socketReadBuffer)
	}
	return h.wire, bufio.NewReadWriter(reader, bufio.NewWriterSize(h.wire.cork, socketWriteBuffer)), nil
}
