package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/copies"
	"github.com/lobbynode/lobbynode/internal/store/disk"
)

const (
	// lookEvery is how often the layout is compared with that of the last pass.
	lookEvery = 500 * time.Millisecond
	// echoAfter is when a change of layout gets a second pass, for the writes that were
	// on their way by the old one.
	echoAfter = 30 * time.Second
	// After a pass the healer rests for restFactor times as long, up to longestRest.
	restFactor  = 10
	longestRest = 15 * time.Second
	// maxDamaged bounds the damaged chunks that wait to be replaced. Any more wait for
	// the other nodes' next passes.
	maxDamaged = 1024
)

// healing decides when this node's healer makes a pass, and remembers how the last went.
type healing struct {
	own    *holder
	healer *copies.Healer
	layout func() copies.Layout
	log    *slog.Logger
	// owed asks for a pass though the layout is as it was.
	owed    atomic.Bool
	damaged chan chunk.Digest

	mu      sync.Mutex
	counted bool
	// passed is the layout of the last pass, and left what that left undone.
	passed  copies.Layout
	left    string
	catchUp bool
}

func newHealing(own *holder, layout func() copies.Layout, m *metrics, log *slog.Logger) *healing {
	return &healing{own: own, layout: layout, log: log, damaged: make(chan chunk.Digest, maxDamaged), healer: &copies.Healer{
		Disk: healersDisk{own.disk, own}, Revision: func() uint64 { return layout().Revision }, Sent: func(bytes int) { m.healed.Add(float64(bytes)) },
	}}
}

func (h *healing) run(ctx context.Context) {
	if err := h.own.disk.Load(); err != nil {
		h.log.Warn("cannot read the store's directory", "event", "store_heal_failed", "error", err)
	} else {
		h.update(func() { h.counted = true })
	}
	var last copies.Layout
	var restUntil, echoAt time.Time
	every(ctx, lookEvery, func() {
		l, began := h.layout(), time.Now()
		h.replaceDamaged(ctx, l)
		changed, echo := !l.Equal(last), !echoAt.IsZero() && began.After(echoAt)
		if l.Copies == 0 || began.Before(restUntil) || !changed && !echo && !h.owed.Load() {
			return
		}
		if changed {
			echoAt = began.Add(echoAfter)
		} else if echo {
			echoAt = time.Time{}
		}
		h.pass(ctx, l)
		last, restUntil = l, time.Now().Add(min(restFactor*time.Since(began), longestRest))
	})
}

func (h *healing) pass(ctx context.Context, l copies.Layout) {
	h.update(func() { h.catchUp = h.owed.Swap(false) })
	var result copies.Result
	if h.own.bucket != nil {
		result = h.healer.Evacuate(ctx, l, h.own)
	} else {
		result = h.healer.Pass(ctx, l)
	}
	if result.Retry {
		h.owed.Store(true)
	}
	h.update(func() {
		was := h.left
		if h.passed, h.left, h.catchUp = l, "", false; result.Why != nil {
			h.left = fmt.Sprintf("has %d chunks that are not yet everywhere that they should be (%v)", result.Short, result.Why)
		}
		if was == "" && result.Retry && result.Short > 0 && ctx.Err() == nil {
			h.log.Warn("cannot give some chunks all of their copies yet", "event", "store_heal_failed", "chunks", result.Short, "error", result.Why)
		}
	})
}

func (h *healing) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// unsettled says why the node's chunks may not all be where they should be, or returns "".
func (h *healing) unsettled() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !h.counted:
		return "has yet to count its chunks"
	case h.own.disk.Usage().Chunks == 0:
		return ""
	case !h.layout().Equal(h.passed), h.left == "" && (h.catchUp || h.owed.Load()):
		return "is copying chunks to where they should be"
	}
	return h.left
}

// wrote keeps a draining node from counting as empty when a late write has reached it.
func (h *healing) wrote() {
	l := h.layout()
	if slices.ContainsFunc(l.Nodes, func(n copies.Node) bool { return n.ID == l.Self && n.Draining }) {
		h.owed.Store(true)
	}
}

// lost has a chunk replaced whose copy here was damaged.
func (h *healing) lost(d chunk.Digest) {
	select {
	case h.damaged <- d:
	default:
	}
}

func (h *healing) replaceDamaged(ctx context.Context, l copies.Layout) {
	for range len(h.damaged) {
		d := <-h.damaged
		c, err := l.Fetch(ctx, d, nil)
		if err == nil {
			err = h.own.Put(ctx, c)
		}
		if errors.Is(err, chunk.ErrNotFound) {
			h.log.Error("a damaged chunk has no other copy; push its build again", "event", "chunk_lost", "chunk", d.String())
		}
		// After any other error, the next pass of a node that has it will send it.
	}
}

// healersDisk has the damage that the healer finds dealt with as any other.
type healersDisk struct {
	*disk.Disk
	own *holder
}

func (h healersDisk) Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error) {
	c, err := h.Disk.Get(ctx, d, buf)
	h.own.noteDamage(d, err)
	return c, err
}
