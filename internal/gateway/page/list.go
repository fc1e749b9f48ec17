package page

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/internal/gateway/entity"
)

// maxBatchItems is about how many items of lists are read at once. It bounds what is
// read in vain when a page ends early.
const maxBatchItems = 8192

// ReadWith is [Read] with the items of one of the kind's lists in hand, as by [entity.GetGroup].
// An entity whose list is long is read again for that, and must still be selected then.
func ReadWith[S, T any, PS fsm.Ptr[S], P fsm.Ptr[T]](
	ctx context.Context, from Reader, q *fsm.Query, req Request, l *fsm.List[S, T, P], group string, take func(PS, fsm.Row) bool,
) (string, error) {
	reread := func(long []*candidate[PS]) error {
		return entity.InParallel(ctx, len(long), func(ctx context.Context, i int) (err error) {
			c := long[i]
			c.state, c.row, err = entity.GetGroup[S, T, PS](ctx, from.Cluster, c.place.Key, l, group)
			c.bytes = proto.Size(c.state)
			return err
		})
	}
	missing := func(state PS) int {
		if state == nil { // The sieve dropped it.
			return 0
		}
		return int((*l.Rest(state)).GetCount())
	}
	return fill(ctx, from, q, req, take, func(after fsm.Place, n int) iter.Seq2[*candidate[PS], error] {
		return inBatches(candidates[S, PS](ctx, from, q, after, n), n, missing, reread)
	})
}

// inBatches yields candidates in their order, once those that miss items have been read
// again. Each read waits for a round trip, so it makes many at once: up to a page's worth.
func inBatches[P any](all iter.Seq2[*candidate[P], error], page int, missing func(P) int, reread func([]*candidate[P]) error) iter.Seq2[*candidate[P], error] {
	return func(yield func(*candidate[P], error) bool) {
		var batch, long []*candidate[P]
		seen, items := 0, 0
		flush := func() (more bool) {
			if len(long) > 0 {
				if err := reread(long); err != nil {
					yield(nil, err)
					return false
				}
			}
			more = !slices.ContainsFunc(batch, func(c *candidate[P]) bool { return !yield(c, nil) })
			batch, long, items = batch[:0], long[:0], 0
			return more
		}
		for c, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			if n := missing(c.state); n > 0 {
				long, items = append(long, c), items+n
			}
			batch, seen = append(batch, c), seen+1
			if (len(long) == 0 || items >= maxBatchItems || seen%page == 0) && !flush() {
				return
			}
		}
		flush()
	}
}
