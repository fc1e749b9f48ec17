package copies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
	"github.com/lobbynode/lobbynode/internal/store/chunkdir"
)

// healAtOnce is the chunks that an owner is asked about together. It is small, as another
// holder may be sending the same ones.
const healAtOnce = 128

var (
	errOtherRevision = fmt.Errorf("%w: the membership is changing", chunk.ErrUnavailable)
	errInUse         = errors.New("some are being written")
)

// A Disk is where this node has its copies.
type Disk interface {
	List(part int) ([]chunk.Digest, error)
	Get(ctx context.Context, d chunk.Digest, buf []byte) (chunk.Chunk, error)
	Used(chunk.Digest) (time.Time, error)
	RemoveUnused(d chunk.Digest, since time.Time) (bool, error)
}

// A Healer sends this node's chunks to the owners that lack them, and then drops those that
// the node does not own.
type Healer struct {
	Disk Disk
	// Revision returns that of the node's membership now.
	Revision func() uint64
	// Sent is told the bytes of each batch that an owner has taken.
	Sent func(bytes int)

	// vouching keeps two nodes that differ about who owns a chunk from each dropping it on
	// the other's word: a node vouches and drops only at the revision that it is at.
	vouching sync.RWMutex
}

// Missing answers another node's healer. See [Holder].
func (h *Healer) Missing(revision uint64, digests []chunk.Digest) (missing []chunk.Digest, _ error) {
	h.vouching.RLock()
	defer h.vouching.RUnlock()
	if revision != h.Revision() {
		return nil, errOtherRevision
	}
	for _, d := range digests {
		switch _, err := h.Disk.Used(d); {
		case errors.Is(err, chunk.ErrNotFound):
			missing = append(missing, d)
		case err != nil:
			return nil, err
		}
	}
	return missing, nil
}

// A Result is what a pass left undone.
type Result struct {
	// Short counts this node's chunks that some owner is not known to have, and Why gives one cause.
	Short int
	Why   error
	// Retry reports that another pass may do better, even if no node comes or goes.
	Retry bool
}

// Pass goes through every chunk on the disk once.
func (h *Healer) Pass(ctx context.Context, l Layout) Result {
	return h.newPass(l, l.owners).run(ctx)
}

// Evacuate is a pass that moves every chunk to one holder.
func (h *Healer) Evacuate(ctx context.Context, l Layout, to Holder) Result {
	only := []*Node{{Up: true, Holder: to}}
	return h.newPass(l, func(chunk.Digest) []*Node { return only }).run(ctx)
}

type pass struct {
	*Healer
	Result
	layout Layout
	owners func(chunk.Digest) []*Node
	// failed has the nodes that this pass has given up on.
	failed map[*Node]bool
	buf    []byte
}

func (h *Healer) newPass(l Layout, owners func(chunk.Digest) []*Node) *pass {
	return &pass{Healer: h, layout: l, owners: owners, failed: map[*Node]bool{}}
}

func (p *pass) run(ctx context.Context) Result {
	// Holders that start in different places share the work.
	for _, part := range rand.Perm(chunkdir.Parts) {
		digests, err := p.Disk.List(part)
		p.note(err)
		for some := range slices.Chunk(digests, healAtOnce) {
			if err := cmp.Or(ctx.Err(), p.checkRevision()); err != nil {
				p.note(err)
				return p.Result
			}
			p.heal(ctx, some)
		}
	}
	return p.Result
}

func (p *pass) checkRevision() error {
	if p.Revision() != p.layout.Revision {
		return errOtherRevision
	}
	return nil
}

func (p *pass) note(err error) {
	if err != nil {
		p.Why, p.Retry = err, true
	}
}

func (p *pass) heal(ctx context.Context, digests []chunk.Digest) {
	began := time.Now()
	shares := map[*Node][]chunk.Digest{}
	var surplus []chunk.Digest
	for _, d := range digests {
		owners := p.owners(d)
		mine := len(owners) == 0
		for _, n := range owners {
			if n.ID == p.layout.Self {
				mine = true
			} else {
				shares[n] = append(shares[n], d)
			}
		}
		if !mine {
			surplus = append(surplus, d)
		}
	}
	short := map[chunk.Digest]bool{}
	for n, share := range shares {
		if !p.supply(ctx, n, share) {
			for _, d := range share {
				short[d] = true
			}
		}
	}
	for _, d := range surplus {
		if short[d] {
			continue
		}
		if err := p.drop(d, began); err != nil {
			p.note(err)
			short[d] = true
		}
	}
	p.Short += len(short)
}

// supply reports whether a node now has all of its share.
func (p *pass) supply(ctx context.Context, n *Node, share []chunk.Digest) bool {
	if !n.Up {
		p.Why = cmp.Or(p.Why, atNode(n, errDown))
	}
	if !n.Up || p.failed[n] {
		return false
	}
	missing, err := n.Holder.Missing(ctx, p.layout.Revision, share)
	for err == nil && len(missing) > 0 {
		missing, err = p.send(ctx, n, missing)
	}
	if err != nil && n.ID != "" {
		err = atNode(n, err)
	}
	p.note(err)
	p.failed[n] = err != nil
	return err == nil
}

// send sends one batch, and returns the digests that are left.
func (p *pass) send(ctx context.Context, n *Node, digests []chunk.Digest) (rest []chunk.Digest, _ error) {
	p.buf = slices.Grow(p.buf, chunk.BatchBytes)
	var batch []chunk.Chunk
	var newest time.Time
	size := 0
	for ; len(digests) > 0 && size+chunk.MaxBytes <= chunk.BatchBytes; digests = digests[1:] {
		used, _ := p.Disk.Used(digests[0]) // If this fails, so does Get.
		c, err := p.Disk.Get(ctx, digests[0], p.buf[size:size])
		switch {
		case errors.Is(err, chunk.ErrNotFound), errors.Is(err, chunk.ErrDamaged):
			continue // It is no longer this node's to send.
		case err != nil:
			return nil, err
		case used.After(newest):
			newest = used
		}
		batch, size = append(batch, c), size+len(c.Data())
	}
	if err := n.Holder.PutAged(ctx, max(0, time.Since(newest)), batch...); err != nil {
		return nil, err
	}
	p.Sent(size)
	return digests, nil
}

// drop removes a copy that all the owners have vouched for. One that was used meanwhile
// may be standing in for an owner, and waits for the next pass.
func (p *pass) drop(d chunk.Digest, asked time.Time) error {
	p.vouching.Lock()
	defer p.vouching.Unlock()
	if err := p.checkRevision(); err != nil {
		return err
	}
	used, err := p.Disk.Used(d)
	switch {
	case errors.Is(err, chunk.ErrNotFound):
		return nil
	case err != nil:
		return err
	case used.After(asked) && !used.After(time.Now()): // Later still is from a clock that was wrong.
		return errInUse
	}
	_, err = p.Disk.RemoveUnused(d, used.Add(time.Nanosecond))
	return err
}
