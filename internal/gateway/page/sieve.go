package page

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/fsm"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A Sieve spares a search from decoding the rows that their bytes rule out.
type Sieve struct {
	// Keeps may keep too many. It is not asked about an entity that has items outside its row.
	Keeps func(fsm.Row) bool
	// Dropped counts the rows that the page examined, and that went no further.
	Dropped int32
}

// Through returns a reader for one page, which uses the sieve.
func (r Reader) Through(s *Sieve) Reader {
	r.sieve = s
	return r
}

func (s *Sieve) drops(row fsm.Row, kind protoreflect.MessageDescriptor) bool {
	return !s.Keeps(row) && !hasLongList(row.Data, kind)
}

// hasLongList is also true of bytes that make no sense, so that decoding them reports it.
func hasLongList(data []byte, kind protoreflect.MessageDescriptor) bool {
	rest := (*pb.Rest)(nil).ProtoReflect().Descriptor()
	for len(data) > 0 {
		number, _, size := protowire.ConsumeField(data)
		if field := kind.Fields().ByNumber(number); size < 0 || field != nil && field.Message() == rest {
			return true
		}
		data = data[size:]
	}
	return false
}
