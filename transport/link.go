package transport

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/transport/cadence"
)

const (
	// MaxMessageBytes is the limit on a request and on a reply.
	MaxMessageBytes = 32 << 20

	// Both ends ping, so that silence means a frozen or unreachable peer however
	// long its answers take.
	pingInterval = 500 * time.Millisecond
	silenceLimit = 1500 * time.Millisecond

	queuedFrames = 1024
	bufferBytes  = 64 << 10
	headerBytes  = 1 + 8 + 4
)

type frameKind byte

const (
	pingFrame frameKind = iota
	requestFrame
	cancelFrame
	replyFrame
	failureFrame
)

// A frame travels as its kind, its request's ID, the body's length and the body.
type frame struct {
	kind frameKind
	id   uint64
	body []byte
}

func (f frame) write(w *bufio.Writer) error {
	head := binary.BigEndian.AppendUint64(append(w.AvailableBuffer(), byte(f.kind)), f.id)
	if _, err := w.Write(binary.BigEndian.AppendUint32(head, uint32(len(f.body)))); err != nil {
		return err
	}
	_, err := w.Write(f.body)
	return err
}

func readFrame(r *bufio.Reader) (frame, error) {
	head, err := r.Peek(headerBytes)
	if err != nil {
		return frame{}, err
	}
	f := frame{kind: frameKind(head[0]), id: binary.BigEndian.Uint64(head[1:])}
	size := binary.BigEndian.Uint32(head[9:])
	if size > MaxMessageBytes {
		return frame{}, tooLarge(int(size))
	}
	if _, err := r.Discard(headerBytes); err != nil {
		return frame{}, err
	}
	f.body = make([]byte, size)
	_, err = io.ReadFull(r, f.body)
	return f, err
}

func tooLarge(size int) error {
	return fmt.Errorf("a message of %d bytes exceeds the limit of %d between nodes", size, MaxMessageBytes)
}

// A link moves frames over a connection. Its context ends when it breaks, with
// the reason as the cause.
type link struct {
	ctx  context.Context
	fail context.CancelCauseFunc
	out  chan frame
}

func newLink(ctx context.Context) link {
	l := link{out: make(chan frame, queuedFrames)}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	return l
}

// send queues a frame, unless the link breaks first.
func (l link) send(f frame) {
	select {
	case l.out <- f:
	case <-l.ctx.Done():
	}
}

// run passes each incoming frame to receive, which must not block, until the
// link breaks.
func (l link) run(c *conn, receive func(frame)) {
	var writer sync.WaitGroup
	writer.Go(func() {
		l.fail(l.writeAll(c))
		c.Close()
	})
	r := bufio.NewReaderSize(impatient{c}, bufferBytes)
	for {
		f, err := readFrame(r)
		if err != nil {
			l.fail(err)
			break
		}
		receive(f)
	}
	c.Close()
	writer.Wait()
}

// writeAll writes everything that is waiting with one system call.
func (l link) writeAll(c *conn) error {
	w := bufio.NewWriterSize(c, bufferBytes)
	ping := time.NewTimer(cadence.Until(pingInterval))
	defer ping.Stop()
	for {
		f := frame{kind: pingFrame}
		select {
		case f = <-l.out:
		case <-ping.C:
			ping.Reset(cadence.Until(pingInterval))
		case <-l.ctx.Done():
			return nil
		}
		if err := f.write(w); err != nil {
			return err
		}
		if len(l.out) == 0 && f.kind != pingFrame {
			runtime.Gosched() // One entry wakes many senders; let them join this write.
		}
		if len(l.out) == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
}

// impatient fails a read that meets only silence.
type impatient struct{ c *conn }

func (r impatient) Read(p []byte) (int, error) {
	if err := r.c.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return r.c.Read(p)
}
