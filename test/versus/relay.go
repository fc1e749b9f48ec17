package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// A relay passes loopback traffic on after a delay each way. Unlike netem, it needs
// neither root nor a kernel module. It does not delay the opening of a connection.
type relay struct {
	delay time.Duration
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
}

func newRelay(delay time.Duration) *relay {
	r := &relay{delay: delay}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func (r *relay) close() {
	r.end()
	r.tasks.Wait()
}

// own closes something with the relay, if nothing has by then.
func (r *relay) own(c io.Closer) { context.AfterFunc(r.life, func() { _ = c.Close() }) }

func (r *relay) accept(address string, serve func(net.Conn)) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	r.own(listener)
	r.tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r.own(conn)
			r.tasks.Go(func() { serve(conn) })
		}
	})
	return nil
}

// streams relays TCP.
func (r *relay) streams(from, to string) error {
	return r.accept(from, func(near net.Conn) {
		far, err := net.Dial("tcp", to)
		if err != nil {
			_ = near.Close() // The node has yet to start, and its peer will try again.
			return
		}
		r.own(far)
		r.tasks.Go(func() { r.carry(far, near) })
		r.carry(near, far)
	})
}

// packets relays UDP one way, which suits gossip, as an answer goes to the advertised address.
func (r *relay) packets(from, to string) error {
	near, err := net.ListenPacket("udp", from)
	if err != nil {
		return err
	}
	r.own(near)
	target, err := net.ResolveUDPAddr("udp", to)
	if err == nil {
		conn := near.(*net.UDPConn)
		r.tasks.Go(func() { r.carry(addressed{conn, target}, conn) })
	}
	return err
}

type addressed struct {
	*net.UDPConn
	to net.Addr
}

func (a addressed) Write(packet []byte) (int, error) { return a.WriteTo(packet, a.to) }

// carry reads on while earlier pieces wait, so the delay does not limit the rate.
func (r *relay) carry(to io.WriteCloser, from io.Reader) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	defer close(pieces)
	r.tasks.Go(func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction finds a broken connection, and closes this one.
		}
	})
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(r.delay)}
	}
}

// echo returns a trip of one byte through the relay and back, to measure the delay as it turns out.
func (r *relay) echo(address string) (trip, error) {
	if err := r.accept(address, func(conn net.Conn) {
		back, forth := io.Pipe()
		r.tasks.Go(func() { r.carry(conn, back) })
		r.carry(forth, conn)
	}); err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	r.own(conn)
	return func(context.Context, int) (time.Duration, error) {
		began, one := time.Now(), make([]byte, 1)
		_, err := conn.Write(one)
		if err == nil {
			_, err = conn.Read(one)
		}
		return time.Since(began), err
	}, nil
}
