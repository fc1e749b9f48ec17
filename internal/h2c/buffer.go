package h2c

import (
	"bufio"
	"bytes"
	"net"
)

// readBuffer takes a few dozen requests in one system call.
const readBuffer = 8 << 10

// Buffered gives a read buffer to those of a listener's connections that speak HTTP/2. Without TLS,
// net/http has none, and makes two system calls for each frame.
func Buffered(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted}, nil
}

type conn struct {
	net.Conn
	begun  bool
	buffer *bufio.Reader
}

func (c *conn) Read(p []byte) (int, error) {
	if c.buffer != nil {
		return c.buffer.Read(p)
	}
	n, err := c.Conn.Read(p)
	if !c.begun && bytes.HasPrefix(p[:n], []byte("PRI ")) {
		c.buffer = bufio.NewReaderSize(c.Conn, readBuffer)
	}
	c.begun = true
	return n, err
}

// CloseWrite lets net/http finish an answer to a request that it has not read to the end.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
