package chunk

import "context"

// A Source is the part of a [Store] that reading needs.
type Source interface {
	Get(ctx context.Context, d Digest, buf []byte) (Chunk, error)
}

// A RunSource gets many chunks more cheaply together than one by one. See [GetRun].
type RunSource interface {
	GetRun(ctx context.Context, digests []Digest, buf []byte, use func(Chunk) error) error
}

// GetRun calls use with each of some chunks, verified and in order, until there is an error.
// A chunk's bytes are in buf if that has the capacity, and last only until use returns.
func GetRun(ctx context.Context, from Source, digests []Digest, buf []byte, use func(Chunk) error) error {
	if runs, ok := from.(RunSource); ok {
		return runs.GetRun(ctx, digests, buf, use)
	}
	for _, d := range digests {
		c, err := from.Get(ctx, d, buf)
		if err == nil {
			err = use(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
