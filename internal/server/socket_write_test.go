package server_test

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"slices"
	"testing"
)

// A readLog keeps what each read of a connection brought. On loopback a read never parts a small write.
type readLog struct {
	net.Conn
	reads [][]byte
}

func (l *readLog) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.reads = append(l.reads, bytes.Clone(p[:n]))
	return n, err
}

func TestASocketsFirstReplyAndItsSessionShareAWrite(t *testing.T) {
	n := start(t)
	token := n.login("ana")
	var log readLog
	usual := n.client
	n.client = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		log.Conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return &log, err
	}}}
	s := n.connect(token)
	n.client = usual
	s.await("update.session.playerId", "ana")
	s.hangUp()
	if !slices.ContainsFunc(log.reads, func(read []byte) bool {
		return bytes.Contains(read, []byte(`{"id":1}`)) && bytes.Contains(read, []byte(`"session"`))
	}) {
		t.Errorf("the reads were %q", log.reads)
	}
}
