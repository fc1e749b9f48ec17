package chunkdir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// A pack's name has its number, and how many rows its table has. The chunks' bytes follow the table.
const packName = "%016x-%d"

// A row has a chunk's digest; its offset, its size and the time of its last use; zeros; and a
// checksum of those. It lies within one sector, so a power cut cannot tear it. That of a
// removed chunk is all zeros.
const (
	offsetAt, sizeAt, usedAt, sumAt = 32, 36, 40, 60
	rowBytes                        = 64
)

type pack struct {
	path    string
	entries []entry
	// live counts the entries that are in the index. waste is the part of bytes that they do not need.
	live         int
	bytes, waste int64
}

// An entry is a row of a pack's table. Only used changes.
type entry struct {
	digest       chunk.Digest
	pack         *pack
	used         int64 // in Unix nanoseconds
	offset, size uint32
	row          int
}

func (e *entry) encode() []byte {
	row := make([]byte, rowBytes)
	copy(row, e.digest[:])
	binary.BigEndian.PutUint32(row[offsetAt:], e.offset)
	binary.BigEndian.PutUint32(row[sizeAt:], e.size)
	binary.BigEndian.PutUint64(row[usedAt:], uint64(e.used))
	binary.BigEndian.PutUint32(row[sumAt:], crc32.ChecksumIEEE(row[:sumAt]))
	return row
}

func decode(row []byte) (e entry, ok bool) {
	e = entry{
		digest: chunk.Digest(row), used: int64(binary.BigEndian.Uint64(row[usedAt:])),
		offset: binary.BigEndian.Uint32(row[offsetAt:]), size: binary.BigEndian.Uint32(row[sizeAt:]),
	}
	return e, binary.BigEndian.Uint32(row[sumAt:]) == crc32.ChecksumIEEE(row[:sumAt]) && e.size <= chunk.MaxBytes
}

func (e *entry) renew(used int64) error {
	e.used = used
	return e.rewrite(e.encode())
}

func (e *entry) rewrite(row []byte) error {
	f, err := os.OpenFile(e.pack.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(row, int64(e.row)*rowBytes)
	return errors.Join(err, f.Close())
}

// parseName reports false for a file that is no pack.
func parseName(path string) (number uint64, rows int, ok bool) {
	name := filepath.Base(path)
	_, err := fmt.Sscanf(name, packName, &number, &rows)
	return number, rows, err == nil && rows > 0 && rows <= chunk.BatchChunks && name == fmt.Sprintf(packName, number, rows)
}

// readPack leaves out a row that is damaged or leads past the file's end. Its chunk is
// then lacking, and another node's healer sends it.
func readPack(path string, rows int) (*pack, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	table := make([]byte, rows*rowBytes)
	if _, err := f.ReadAt(table, 0); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO) {
		return nil, err
	}
	p := &pack{path: path, bytes: info.Size(), entries: make([]entry, 0, rows)}
	for row := range rows {
		if e, ok := decode(table[row*rowBytes:]); ok && int64(e.offset)+int64(e.size) <= p.bytes {
			e.pack, e.row = p, row
			p.entries = append(p.entries, e)
		}
	}
	return p, nil
}
