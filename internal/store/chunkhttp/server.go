package chunkhttp

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"

	"github.com/lobbynode/lobbynode/internal/idle"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
)

const (
	// maxIncoming and maxOutgoing bound the bytes of chunks that a server has in memory.
	maxIncoming = 4 * maxBatchBody
	maxOutgoing = 16 * chunk.MaxBytes
	// smallBatch is the size up to which a batch gets a buffer of its own size.
	smallBatch = 256 << 10
	// copyBytes is the buffer through which a chunk goes from the disk. It is outside the allowance,
	// or a few slow readers would stop the rest.
	copyBytes = 128 << 10
	// queueTimeout is how long a request waits for memory, and storeTimeout for the store.
	queueTimeout = 5 * time.Second
	storeTimeout = 20 * time.Second
	// chunkTimeout is how long a caller has to send or take one chunk.
	chunkTimeout = 30 * time.Second
)

// A Store is what a [Server] serves.
type Store interface {
	Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error)
	Lacks(context.Context, []chunk.Digest) ([]chunk.Digest, error)
	Put(context.Context, ...chunk.Chunk) error
	// OpenCopy returns the copy of a chunk that is on this machine, as it is.
	OpenCopy(context.Context, chunk.Digest) (*chunkdir.Copy, error)
}

// A Server answers the routes in bounded memory. Who may call is for its caller to judge.
// A method that returns an error has written nothing.
type Server struct {
	store                    Store
	incoming, outgoing       *semaphore.Weighted
	batches, singles, copies sync.Pool
	// receiving paces the reading, decrypting and hashing of batches.
	receiving *idle.Pacer
}

// NewServer returns a server with an allowance of memory to itself.
func NewServer(store Store) *Server {
	return &Server{
		store: store, incoming: semaphore.NewWeighted(maxIncoming), outgoing: semaphore.NewWeighted(maxOutgoing),
		batches:   sync.Pool{New: func() any { return new([maxBatchBody]byte) }},
		singles:   sync.Pool{New: func() any { return new([chunk.MaxBytes]byte) }},
		copies:    sync.Pool{New: func() any { return new([copyBytes]byte) }},
		receiving: idle.NewPacer(),
	}
}

// Wanted returns the digest that a request of [GetRoute] names.
func Wanted(r *http.Request) (chunk.Digest, error) {
	d, err := chunk.ParseDigest(r.PathValue("digest"))
	if err != nil {
		return d, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return d, nil
}

// Get answers [GetRoute].
func (s *Server) Get(w http.ResponseWriter, r *http.Request) error {
	d, err := Wanted(r)
	if err != nil {
		return err
	}
	return s.send(r.Context(), w, d, r.URL.RawQuery == unverified, func(size int64) {
		begin(w)
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	})
}

// Stream answers [StreamRoute].
func (s *Server) Stream(w http.ResponseWriter, r *http.Request) error {
	return s.StreamIf(w, r, func(chunk.Digest) bool { return true })
}

// StreamIf sends chunks, unverified, until it comes to one that it may not or cannot send.
func (s *Server) StreamIf(w http.ResponseWriter, r *http.Request, allowed func(chunk.Digest) bool) error {
	digests, err := readDigests(r.Body)
	if err != nil {
		return err
	}
	begin(w)
	var left int64
	body := writerFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		left -= int64(n)
		return n, err
	})
	announce := func(size int64) {
		extendWrite(w)
		left = lengthBytes + size
		_, _ = body.Write(binary.BigEndian.AppendUint32(nil, uint32(size)))
	}
	for _, d := range digests {
		if !allowed(d) || s.send(r.Context(), body, d, true, announce) != nil || left > 0 {
			break
		}
	}
	return nil //nolint:nilerr // The answer has begun. The reader learns the cause by asking for that chunk alone.
}

// send announces a chunk's size and writes its bytes. After that it has no error to return:
// if either end fails, the reader sees too few bytes, and asks again.
func (s *Server) send(ctx context.Context, w io.Writer, d chunk.Digest, readerVerifies bool, announce func(size int64)) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if readerVerifies {
		if c, err := s.store.OpenCopy(ctx, d); err == nil {
			defer c.Close()
			buf := s.copies.Get().(*[copyBytes]byte)
			defer s.copies.Put(buf)
			announce(c.Size())
			_, _ = io.CopyBuffer(writerFunc(w.Write), c, buf[:]) // With its ReadFrom, w would use a smaller buffer.
			return nil
		}
	}
	if err := await(ctx, s.outgoing, chunk.MaxBytes); err != nil {
		return err
	}
	defer s.outgoing.Release(chunk.MaxBytes)
	buf := s.singles.Get().(*[chunk.MaxBytes]byte)
	defer s.singles.Put(buf)
	c, err := s.store.Get(ctx, d, buf[:])
	if err == nil {
		announce(int64(len(c.Data())))
		_, _ = w.Write(c.Data())
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Lacks answers [LacksRoute].
func (s *Server) Lacks(w http.ResponseWriter, r *http.Request) error {
	return Answer(w, r, s.store.Lacks)
}

// Answer reads digests, and answers with those that choose returns.
func Answer(w http.ResponseWriter, r *http.Request, choose func(context.Context, []chunk.Digest) ([]chunk.Digest, error)) error {
	digests, err := readDigests(r.Body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	chosen, err := choose(ctx, digests)
	if err == nil {
		Reply(w, joinDigests(chosen))
	}
	return err
}

// Put answers [PutRoute].
func (s *Server) Put(w http.ResponseWriter, r *http.Request) error {
	return s.Receive(w, r, s.store.Put)
}

// Receive reads and verifies a batch, and passes it to put.
func (s *Server) Receive(w http.ResponseWriter, r *http.Request, put func(context.Context, ...chunk.Chunk) error) error {
	size := r.ContentLength
	if size < 0 || size > maxBatchBody {
		return fmt.Errorf("%w: a batch needs a Content-Length, of at most %d", errMalformed, maxBatchBody)
	}
	if size > smallBatch {
		size = maxBatchBody
	}
	if err := await(r.Context(), s.incoming, size); err != nil {
		return err
	}
	defer s.incoming.Release(size)
	var buf []byte
	if size == maxBatchBody {
		pooled := s.batches.Get().(*[maxBatchBody]byte)
		defer s.batches.Put(pooled)
		buf = pooled[:r.ContentLength]
	} else {
		buf = make([]byte, size)
	}
	batch, err := readBatch(r.Body, buf, func(size int) {
		// A slow line gets as long as it needs, so long as it moves. These fail only if it is gone.
		_ = s.receiving.Wait(r.Context(), size)
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(chunkTimeout))
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	if err := put(ctx, batch...); err != nil {
		return err
	}
	Reply(w, nil)
	return nil
}

// readBatch reads a body of len(buf) bytes. It calls next before each chunk, with the size of the last.
func readBatch(body io.Reader, buf []byte, next func(size int)) (batch []chunk.Chunk, _ error) {
	for last := 0; len(buf) > 0; {
		next(last)
		if len(batch) == chunk.BatchChunks {
			return nil, fmt.Errorf("%w: a batch has at most %d chunks", errMalformed, chunk.BatchChunks)
		}
		var head [headerBytes]byte
		if _, err := io.ReadFull(body, head[:]); err != nil || len(buf) < headerBytes {
			return nil, fmt.Errorf("%w: it ends inside the header of chunk %d", errMalformed, len(batch)+1)
		}
		d, size := chunk.Digest(head[:]), int64(binary.BigEndian.Uint32(head[sha256.Size:]))
		switch buf = buf[headerBytes:]; {
		case size > chunk.MaxBytes:
			return nil, chunk.Error(d, chunk.ErrTooLarge)
		case size > int64(len(buf)):
			return nil, fmt.Errorf("%w: chunk %d is longer than the rest of the body", errMalformed, len(batch)+1)
		}
		c, err := chunk.Read(body, d, size, buf[:0:size])
		if errors.Is(err, chunk.ErrDamaged) {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errMalformed, err)
		}
		batch, buf, last = append(batch, c), buf[size:], int(size)
	}
	return batch, nil
}

func await(ctx context.Context, memory *semaphore.Weighted, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	if memory.Acquire(ctx, size) != nil {
		return errBusy
	}
	return nil
}

// Reply answers with some bytes.
func Reply(w http.ResponseWriter, body []byte) {
	begin(w)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // Fails only if the connection is gone.
}

func begin(w http.ResponseWriter) {
	extendWrite(w)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

func extendWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(chunkTimeout)) // Fails only if the connection is gone.
}

// A failure is the body of an error, as the Connect protocol has it.
type failure struct {
	Code    connect.Code `json:"code"`
	Message string       `json:"message"`
}

// Fail tells another node of an error, in full.
func Fail(w http.ResponseWriter, err error) {
	w.Header().Set(reasonHeader, Reason(err))
	w.WriteHeader(http.StatusInternalServerError)
	_ = json.NewEncoder(w).Encode(failure{connect.CodeUnknown, err.Error()}) // Fails only if the connection is gone.
}
