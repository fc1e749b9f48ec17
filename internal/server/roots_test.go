package server

import (
	"bytes"
	"context"
	"iter"
	"testing"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// splitsOnceRead has one shard until it is first read. Each shard's index then has one file.
type splitsOnceRead struct{ split bool }

func (s *splitsOnceRead) Shards() int {
	if s.split {
		return 2
	}
	return 1
}

func (s *splitsOnceRead) Scan(_ context.Context, prefix, _ fsm.Key) iter.Seq2[fsm.Row, error] {
	s.split = true
	return func(yield func(fsm.Row, error) bool) {
		root := bytes.Repeat([]byte(prefix), len(chunk.Digest{}))[:len(chunk.Digest{})]
		yield(fsm.Row{Data: fsm.Encode(&pb.FileEntry{Root: root})}, nil)
	}
}

// The collector would otherwise delete the files that had gone to the child.
func TestASplitHidesNoFileFromTheCollector(t *testing.T) {
	roots := map[chunk.Digest]bool{}
	for root, err := range fileRoots(new(splitsOnceRead))(t.Context()) {
		if roots[root] = true; err != nil {
			t.Fatal(err)
		}
	}
	if len(roots) != 2 {
		t.Errorf("listed %d roots of 2", len(roots))
	}
}
