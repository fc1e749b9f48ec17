package fsm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// A View is a shard's state at one position. It shares nothing that changes
// with its machine, so it can be read while the machine goes on.
type View struct {
	header  *pb.SnapshotHeader
	rows    tree
	answers *btree.Map[uint32, page]
}

// Freeze returns the current state, in constant time. It counts as a write to
// the machine.
func (m *Machine) Freeze() *View {
	return &View{rows: m.freeze(), answers: m.answers.pages.Copy(), header: &pb.SnapshotHeader{
		Format: m.format, Shard: uint32(m.shard), Shards: uint32(m.layout.Shards),
		Now: m.now, Counter: m.counter, Rows: uint64(m.rows + m.answers.count()), Position: m.Position(),
	}}
}

// Scan yields, in order, the rows whose keys have the prefix and sort after `after`.
// The answers of finished calls are not among them.
func (v *View) Scan(prefix, after Key) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for row := range v.rows.scan(prefix, after) {
			row.ReadAt = v.header.Now
			if !yield(row) {
				return
			}
		}
	}
}

// Save writes a snapshot: a header and then every row, each prefixed by its length.
func (v *View) Save(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	if _, err := protodelim.MarshalTo(out, v.header); err != nil {
		return err
	}
	var record []byte
	for r := range v.All {
		p := r.Proto()
		size := p.SizeVT()
		record = slices.Grow(binary.AppendUvarint(record[:0], uint64(size)), size)
		if _, err := p.MarshalToSizedBufferVT(record[len(record) : len(record)+size]); err != nil {
			return err
		}
		if _, err := out.Write(record[:len(record)+size]); err != nil {
			return err
		}
	}
	return out.Flush()
}

// All yields every row, the answers last.
func (v *View) All(yield func(Row) bool) {
	for r := range v.rows.scan("", "") {
		if !yield(r) {
			return
		}
	}
	answersIn(v.answers)(yield)
}

// Layout returns the layout that the shard had.
func (v *View) Layout() Layout { return Layout{Shards: int(v.header.Shards)} }

// Restore replaces the machine's state, and its layout, with a snapshot's. A snapshot
// that is damaged, or is another shard's, is an error and changes nothing.
func (m *Machine) Restore(r io.Reader) error {
	in, limit := bufio.NewReaderSize(r, 1<<16), protodelim.UnmarshalOptions{MaxSize: 256 << 20}
	header := new(pb.SnapshotHeader)
	if err := limit.UnmarshalFrom(in, header); err != nil {
		return fmt.Errorf("the snapshot's header is damaged: %w", err)
	}
	if err := CheckFormat("the snapshot", header.Format); err != nil {
		return err
	}
	layout := Layout{Shards: int(header.Shards)}
	foreign := fmt.Errorf("the snapshot is of shard %d among %d, not shard %d among %d", header.Shard, header.Shards, m.shard, m.layout.Shards)
	if Shard(header.Shard) != m.shard || !m.founded.LeadsTo(layout) {
		return foreign
	}

	fresh := New(m.rules, m.founded, m.shard)
	fresh.now, fresh.counter, fresh.entries = header.Now, header.Counter, header.Position.GetEntries()
	for i := range header.Rows {
		p := new(pb.Row)
		if err := limit.UnmarshalFrom(in, p); err != nil {
			return fmt.Errorf("the snapshot is damaged at row %d of %d: %w", i+1, header.Rows, err)
		}
		if row := RowFromProto(p); row.Key.isAnswer() && isDone(row) {
			fresh.answers.add(row)
		} else {
			fresh.set(row)
		}
	}
	if fresh.hash() != header.Position.GetHash() {
		return errors.New("the snapshot is damaged: its rows do not match its hash")
	}
	if fresh.loadLayout(); fresh.layout != layout {
		return foreign
	}
	if err := fresh.derive(); err != nil {
		return err
	}
	fresh.loadFormat()
	*m = *fresh
	return nil
}

// isDone tells a finished call's row from that of one in flight. The hash catches
// one that is damaged.
func isDone(r Row) bool {
	stored := new(pb.StoredAnswer)
	return stored.UnmarshalVTUnsafe(r.Data) == nil && stored.Done
}

// derive rebuilds the gauges and the indexes.
func (m *Machine) derive() error {
	for r := range m.scan("", "") {
		if err := m.deriveFrom(r); err != nil {
			return fmt.Errorf("the snapshot's row %q is unreadable: %w", r.Key, err)
		}
	}
	return nil
}

// deriveFrom adds to the gauges and the indexes a row that no step has written.
func (m *Machine) deriveFrom(r Row) error {
	kind, x := m.rules.kinds[r.Key.Tag()], m.indexes.byTag[r.Key.Tag()]
	if x != nil {
		m.indexName(x, r.Key)
	}
	if kind == nil || !r.Key.isEntity() {
		return nil
	}
	state := kind.state()
	if _, err := unmarshal(state, r.Data); err != nil {
		return err
	}
	m.addCounts(r.Key, m.count(kind, state, nil), +1)
	if x != nil {
		x.change(r.Key, nil, m.indexes.after.of(kind, state))
	}
	return nil
}
