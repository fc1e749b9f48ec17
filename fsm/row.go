package fsm

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Time is a reading of one shard's log clock, in nanoseconds. It advances only
// through entries, so it stands still while the shard has no leader. Readings
// of different shards are unrelated. As a deadline, zero means never.
type Time = int64

// After returns the time d after t.
func After(t Time, d time.Duration) Time { return t + Time(d) }

// Earliest returns the first of the deadlines that are set, or zero.
func Earliest(deadlines ...Time) Time {
	var first Time
	for _, t := range deadlines {
		if t != 0 && (first == 0 || t < first) {
			first = t
		}
	}
	return first
}

// A Row is a stored value and its header. Data must not be modified.
type Row struct {
	Key  Key
	Data []byte
	// Version rises whenever Data changes, or an item of one of an entity's lists does.
	// It is zero if the row is absent.
	Version uint64
	// Due is the deadline derived from Data.
	Due Time

	// The lease ends TTL after Renewed, and only Epoch can renew it.
	// With no TTL it is suspended, and with Renewed at zero it is [Row.Delegated].
	Epoch   uint64
	TTL     time.Duration
	Renewed Time

	// ReadAt is the log time at which the row was read. It is not stored.
	ReadAt Time
	// Behind marks a row that comes with a renewal, and may lack a write that has been
	// answered. A read would wait for that. It is not stored.
	Behind bool
}

// Exists reports whether the row is present.
func (r Row) Exists() bool { return r.Version != 0 }

// Deadline returns when the row next needs attention, or zero.
func (r Row) Deadline() Time { return Earliest(r.Due, leaseEnd(r.Renewed, r.TTL)) }

func leaseEnd(renewed Time, ttl time.Duration) Time {
	if ttl == 0 || renewed == 0 {
		return 0
	}
	return After(renewed, ttl)
}

func (r *Row) hash() uint64 {
	return mix(xxhash.Sum64String(string(r.Key)), xxhash.Sum64(r.Data),
		r.Version, uint64(r.Due), r.Epoch, uint64(r.TTL), uint64(r.Renewed))
}

func mix(words ...uint64) uint64 {
	b := make([]byte, 0, 64)
	for _, w := range words {
		b = binary.LittleEndian.AppendUint64(b, w)
	}
	return xxhash.Sum64(b)
}

// Proto returns the row's wire form.
func (r Row) Proto() *pb.Row {
	return &pb.Row{
		Key: []byte(r.Key), Data: r.Data, Version: r.Version, Due: r.Due,
		Epoch: r.Epoch, Ttl: int64(r.TTL), Renewed: r.Renewed, ReadAt: r.ReadAt, Behind: r.Behind,
	}
}

// RowFromProto is the inverse of [Row.Proto].
func RowFromProto(p *pb.Row) Row {
	return Row{
		Key: Key(p.GetKey()), Data: p.GetData(), Version: p.GetVersion(), Due: p.GetDue(),
		Epoch: p.GetEpoch(), TTL: time.Duration(p.GetTtl()), Renewed: p.GetRenewed(), ReadAt: p.GetReadAt(), Behind: p.GetBehind(),
	}
}
