package shard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	logFile     = "raft.db"
	lockTimeout = time.Second
)

var (
	errChecksum = errors.New("its checksum does not match")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// Seal returns data followed by a checksum of it and of what it belongs to.
func Seal(data []byte, context ...[]byte) []byte {
	sum := crc32.Checksum(data, castagnoli)
	for _, part := range context {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return binary.BigEndian.AppendUint32(slices.Clip(data), sum)
}

// Unseal returns what [Seal] was given, or an error if anything has changed.
func Unseal(sealed []byte, context ...[]byte) ([]byte, error) {
	data := sealed[:max(0, len(sealed)-crc32.Size)]
	if !bytes.Equal(Seal(data, context...), sealed) {
		return nil, errChecksum
	}
	return data, nil
}

// A store is a log and its votes, with a checksum on each. Bolt has none on its
// data, and a changed byte in an entry could otherwise be applied, or sent to others.
type store struct{ *raftboltdb.BoltStore }

func openStore(dir string, readOnly bool) (store, error) {
	s, err := raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(dir, logFile), MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{Timeout: lockTimeout, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	return store{s}, err
}

// entryHeader has the index that an entry was asked for by, so that one under
// the wrong key fails its checksum too.
func entryHeader(index uint64, log *raft.Log) []byte {
	header := []byte{byte(log.Type)}
	for _, n := range []uint64{index, log.Index, log.Term} {
		header = binary.BigEndian.AppendUint64(header, n)
	}
	return header
}

func (s store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs keeps each checksum in the entry's extensions.
func (s store) StoreLogs(logs []*raft.Log) error {
	sealed := make([]*raft.Log, len(logs))
	for i, log := range logs {
		sealed[i] = new(*log)
		sealed[i].Extensions = Seal(log.Extensions, entryHeader(log.Index, log), log.Data)
	}
	return s.BoltStore.StoreLogs(sealed)
}

func (s store) GetLog(index uint64, log *raft.Log) (err error) {
	if err = s.BoltStore.GetLog(index, log); err == nil {
		log.Extensions, err = Unseal(log.Extensions, entryHeader(index, log), log.Data)
	}
	return err
}

func (s store) Set(key, value []byte) error { return s.BoltStore.Set(key, Seal(value, key)) }

func (s store) Get(key []byte) ([]byte, error) {
	sealed, err := s.BoltStore.Get(key)
	if err != nil {
		return nil, err
	}
	return Unseal(sealed, key)
}

func (s store) SetUint64(key []byte, n uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

func (s store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// outOfReach reports whether a failed read says nothing about the file's contents.
func outOfReach(err error) bool {
	return errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.ENOMEM) || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, bolterrors.ErrDatabaseNotOpen)
}

// unreadable explains a failed read. It advises giving a node up only for damage.
func unreadable(path string, cause error) error {
	if outOfReach(cause) {
		return fmt.Errorf("cannot open %s: %w; check its permissions, this process's limits, and that no other program has it open", path, cause)
	}
	return fmt.Errorf("%s is damaged (%w); %s", path, cause, rebuildAdvice)
}
