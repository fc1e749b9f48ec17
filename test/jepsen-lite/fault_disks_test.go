//go:build jepsen

package jepsen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/lobbynode/lobbynode/shard/faultpoint"
	"github.com/lobbynode/lobbynode/test/rig"
)

const logFiles = "raft.db"

func fillDisk(t *trial) (func() error, error) {
	n := t.lineUp(t.anyShard())[0]
	t.begin(n.Name)
	return revive(n, faultpoint.DiskFull), errors.Join(hooksOf(n).arm(faultpoint.DiskFull), t.awaitLoudExit(n, "no space left", "free some space"))
}

// slowDisk holds a node's writes, and lets them finish before it gives up.
func slowDisk(t *trial) (func() error, error) {
	n := t.lineUp(t.anyShard())[0]
	h := hooksOf(n)
	t.begin(n.Name)
	return func() error { return h.disarm(faultpoint.DiskHung) }, errors.Join(h.arm(faultpoint.DiskHung),
		t.awaitEffect(func(context.Context) (string, error) { return "a write was held", h.hit(faultpoint.DiskHung) }))
}

// hangDisk holds them until it does, with less patience than usual.
func hangDisk(t *trial) (func() error, error) {
	n := t.lineUp(t.anyShard())[0]
	h := hooksOf(n)
	t.begin(n.Name)
	return revive(n, faultpoint.DiskHung, faultpoint.DiskStall), errors.Join(
		h.set(faultpoint.DiskStall, int64(2*time.Second)), h.arm(faultpoint.DiskHung), t.awaitLoudExit(n, "has hung", "check the disk"))
}

// killWithFile kills a node at a moment when some shard has a file that
// matches the pattern, and returns that file.
func (t *trial) killWithFile(n *rig.Node, pattern string) (path string, err error) {
	find := func(context.Context) error {
		for _, shard := range t.rng.Perm(t.shards() + 1) {
			paths, _ := filepath.Glob(filepath.Join(shardDir(n, shard), pattern))
			// A second snapshot is on its way in or out, and may never be read.
			if len(paths) == 1 && !strings.Contains(paths[0], ".tmp/") {
				path = paths[0]
				return nil
			}
		}
		return fmt.Errorf("%s has no %s", n.Name, pattern)
	}
	err = t.await(effectLimit, find)
	t.begin(n.Name)
	return path, errors.Join(err, n.Kill(), find(t.ctx))
}

// damage spoils one file of a dead node, which must then refuse to start. Healing
// puts the file back as it was. The other cure is [wipeNode].
func damage(pattern string, spoil func(t *trial, path string, data []byte) ([]byte, error)) injector {
	return func(t *trial) (func() error, error) {
		n := t.lineUp(t.anyShard())[0]
		path, err := t.killWithFile(n, pattern)
		whole, readErr := os.ReadFile(path)
		if err := errors.Join(err, readErr); err != nil {
			return n.Start, err
		}
		spoilt, err := spoil(t, path, slices.Clone(whole))
		if err != nil {
			return n.Start, err
		}
		heal := func() error {
			if n.Running() {
				return nil // It has gone on from the damaged file, and the old one is now a lie.
			}
			return errors.Join(os.WriteFile(path, whole, 0o600), n.Start())
		}
		return heal, errors.Join(os.WriteFile(path, spoilt, 0o600), n.Start(), t.awaitLoudExit(n, "damaged", "start it as a new node"))
	}
}

func flipBit(t *trial, _ string, data []byte) ([]byte, error) {
	data[t.rng.IntN(len(data))] ^= 1 << t.rng.IntN(8)
	return data, nil
}

// truncate keeps so little of a file that something in use is certainly gone.
func truncate(_ *trial, _ string, data []byte) ([]byte, error) {
	return data[:min(len(data)/2, 3*os.Getpagesize())], nil
}

// tearLastEntry zeroes the second half of the log's last command, as a disk that
// lied about fsync would. Freed pages hold older copies, so it tears them all.
func tearLastEntry(_ *trial, path string, data []byte) ([]byte, error) {
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true}})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	var entry raft.Log
	for i, err := store.LastIndex(); len(entry.Data) == 0; i-- {
		if err := errors.Join(err, store.GetLog(i, &entry)); err != nil {
			return nil, err
		}
	}
	torn := slices.Clone(entry.Data)
	clear(torn[len(torn)/2:])
	return bytes.ReplaceAll(data, entry.Data, torn), nil
}

// tearWrite leaves what a power cut would: rubbish in every page that a write in
// progress could have been using, and a part of a page at the end. Nothing in
// them was acknowledged, so the node must start.
func tearWrite(t *trial) (func() error, error) {
	n := t.lineUp(t.anyShard())[0]
	path, err := t.killWithFile(n, logFiles)
	free, size, pagesErr := freePages(path)
	data, readErr := os.ReadFile(path)
	if err := errors.Join(err, pagesErr, readErr); err != nil {
		return n.Start, err
	}
	rubbish := bytes.Repeat([]byte{0xA5}, size/2)
	for _, page := range free {
		copy(data[page*size:], rubbish)
	}
	t.Evidence = fmt.Sprintf("tore %d unused pages and the end of the log", len(free))
	return n.Start, os.WriteFile(path, append(data, rubbish...), 0o600)
}

func freePages(path string) (free []int, size int, err error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		for id := 2; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			if page.Type == "free" {
				free = append(free, id)
			}
		}
	})
	return free, db.Info().PageSize, err
}
