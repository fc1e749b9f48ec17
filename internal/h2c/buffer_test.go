package h2c_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/lobbynode/lobbynode/internal/h2c"
)

// A sent listener accepts a connection on which everything has arrived, and counts its reads.
type sent struct {
	net.Listener
	text  io.Reader
	reads int
}

func (s *sent) Accept() (net.Conn, error) { return sentConn{sent: s}, nil }

type sentConn struct {
	net.Conn
	sent *sent
}

func (c sentConn) Read(p []byte) (int, error) {
	c.sent.reads++
	return c.sent.text.Read(p)
}

func TestOnlyHTTP2IsReadAhead(t *testing.T) {
	for text, want := range map[string]int{"PRI * HTTP/2.0\r\n": 2, "GET PRI HTTP/1.1": 4} {
		l := &sent{text: strings.NewReader(text)}
		conn, _ := h2c.Buffered(l).Accept()
		got := make([]byte, len(text))
		for at := 0; at < len(got); at += 4 {
			_, _ = conn.Read(got[at : at+4])
		}
		if string(got) != text || l.reads != want {
			t.Errorf("read %q in %d reads, want %q in %d", got, l.reads, text, want)
		}
	}
}
