package entity

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Settings decodes the game file's settings only when they have changed, so that a call about one
// mode does not pay for all. What it returns is shared, and must not be modified.
// The zero value is ready, and safe for concurrent use.
type Settings struct{ last atomic.Pointer[decoded] }

type decoded struct {
	data     []byte
	settings *pb.Settings
}

// Get is like the function [Get], for any shard's copy.
func (s *Settings) Get(ctx context.Context, c Getter, k fsm.Key) (*pb.Settings, error) {
	row, err := c.Get(ctx, k)
	if err != nil {
		return nil, err
	}
	return s.Decode(row)
}

// Decode is like the function [Decode]. It compares bytes, as shards' copies differ in their versions.
func (s *Settings) Decode(row fsm.Row) (*pb.Settings, error) {
	if last := s.last.Load(); last != nil && bytes.Equal(last.data, row.Data) {
		return last.settings, nil
	}
	settings, err := Decode[pb.Settings](row)
	if err == nil {
		s.last.Store(&decoded{row.Data, settings})
	}
	return settings, err
}
