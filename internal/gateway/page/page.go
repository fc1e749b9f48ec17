// Package page cuts lists into pages of bounded cost: the entities of one kind with
// [Read], and finished matches with a [Cursor].
package page

import (
	"cmp"
	"context"
	"iter"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/internal/auth"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
)

const (
	// DefaultSize is for a request that names none.
	DefaultSize = 100
	// MaxBytes is the stored state at which a page ends early.
	MaxBytes = 1 << 20
)

// A page also ends once it has cost this much to find, as in a search for a rare text.
const (
	MaxExaminedRows  = 10_000
	MaxExaminedBytes = 16 << 20
)

// A Keyring seals page tokens.
type Keyring interface {
	Secrets(context.Context) (*auth.Secrets, error)
}

// Cluster is what pages need of the replicated state.
type Cluster interface {
	Find(ctx context.Context, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[fsm.Hit, error]
	entity.ListGetter
}

// A Reader is where pages come from.
type Reader struct {
	Cluster Cluster
	Keys    Keyring
	Rules   *fsm.Rules

	sieve *Sieve
}

// A Request asks for a page.
type Request interface {
	GetPageSize() int32
	GetPageToken() string
}

// Read offers the entities that a query selects to take, which reports whether it kept
// each, until a page is full. It returns the next page's token.
func Read[T any, P fsm.Ptr[T]](ctx context.Context, from Reader, q *fsm.Query, req Request, take func(P, fsm.Row) bool) (string, error) {
	return fill(ctx, from, q, req, take, func(after fsm.Place, n int) iter.Seq2[*candidate[P], error] {
		return candidates[T, P](ctx, from, q, after, n)
	})
}

// A candidate is an entity that may belong on a page.
type candidate[P any] struct {
	place fsm.Place
	row   fsm.Row
	state P
	bytes int
	// dropped says that the sieve ruled it out, so it has no state.
	dropped bool
}

func candidates[T any, P fsm.Ptr[T]](ctx context.Context, from Reader, q *fsm.Query, after fsm.Place, expect int) iter.Seq2[*candidate[P], error] {
	return func(yield func(*candidate[P], error) bool) {
		kind := P(nil).ProtoReflect().Descriptor()
		for hit, err := range from.Cluster.Find(ctx, q, after, expect) {
			c := &candidate[P]{place: hit.Place(), row: hit.Row, bytes: len(hit.Data)}
			if c.dropped = from.sieve != nil && from.sieve.drops(hit.Row, kind); err == nil && !c.dropped {
				c.state, err = entity.Decode[T, P](hit.Row)
			}
			if !yield(c, err) {
				return
			}
		}
	}
}

// fill makes a page from a source, which it tells where to begin and how many it may need.
func fill[P fsm.Message](
	ctx context.Context, from Reader, q *fsm.Query, req Request, take func(P, fsm.Row) bool, source func(fsm.Place, int) iter.Seq2[*candidate[P], error],
) (string, error) {
	secrets, err := from.Keys.Secrets(ctx)
	if err != nil {
		return "", err
	}
	after, err := unsealPlace(secrets, q, req.GetPageToken())
	if err != nil {
		return "", err
	}
	kept := Budget{Rows: int(cmp.Or(req.GetPageSize(), DefaultSize)), Bytes: MaxBytes}
	examined := Budget{Rows: MaxExaminedRows, Bytes: MaxExaminedBytes}
	onPage := map[fsm.Key]bool{} // An entity can move down the order between two fetches.
	for c, err := range source(after, kept.Rows+1) {
		switch {
		case err != nil:
			return "", err
		case kept.Spent() || examined.Spent():
			return sealPlace(secrets, q, after), nil
		case c.dropped:
			from.sieve.Dropped++
		case c.row.Exists() && !onPage[c.place.Key] && from.Rules.Selects(q, c.state) && take(c.state, c.row):
			kept.Spend(c.bytes)
			onPage[c.place.Key] = true
		}
		examined.Spend(c.bytes)
		after = c.place
	}
	return "", nil
}

// A Budget is what may yet be read or kept.
type Budget struct{ Rows, Bytes int }

// Spend counts one row.
func (b *Budget) Spend(bytes int) { b.Rows, b.Bytes = b.Rows-1, b.Bytes-bytes }

// Spent reports whether the rows or the bytes have run out.
func (b *Budget) Spent() bool { return b.Rows <= 0 || b.Bytes <= 0 }
