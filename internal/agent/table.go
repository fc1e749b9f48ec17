package agent

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The table has a bucket of settings, and one that holds a bucket per instance:
// its record, and a key for each player.
const (
	tableFormat = "1"

	hostBucket      = "host"
	formatKey       = "format"
	secretKey       = "secret"
	controlPortKey  = "control_port"
	instancesBucket = "instances"
	recordKey       = "record"
	playersBucket   = "players"
)

// table is the agent's memory on disk. Writes that arrive during a commit share
// the next one; bbolt's own Batch would instead delay every write by a timer.
type table struct {
	db *bolt.DB

	committing sync.Mutex
	mu         sync.Mutex
	next       *batch
}

type batch struct {
	writes []func(*bolt.Tx) error
	done   bool
	err    error
}

func openTable(dir string) (*table, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w", err)
	}
	path := filepath.Join(dir, "agent.db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another agent is using %s; stop it, or give this one its own --data-dir", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	if err := errors.Join(db.Update(prepare), syncDir(dir)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &table{db: db, next: &batch{}}, nil
}

func prepare(tx *bolt.Tx) error {
	if host := tx.Bucket([]byte(hostBucket)); host != nil {
		if format := host.Get([]byte(formatKey)); string(format) != tableFormat {
			return fmt.Errorf("it has format %q and this release reads %q; run the release that wrote it", format, tableFormat)
		}
		return nil
	}
	host, err := tx.CreateBucket([]byte(hostBucket))
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket([]byte(instancesBucket))
	return errors.Join(err, host.Put([]byte(formatKey), []byte(tableFormat)), host.Put([]byte(secretKey), []byte(rand.Text())))
}

// syncDir makes a new file's name as durable as its contents.
func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

func (t *table) close() error { return t.db.Close() }

func (t *table) setting(key string) (value string, err error) {
	err = t.db.View(func(tx *bolt.Tx) error {
		value = string(tx.Bucket([]byte(hostBucket)).Get([]byte(key)))
		return nil
	})
	return value, err
}

func (t *table) set(key, value string) error {
	return t.write(func(tx *bolt.Tx) error { return tx.Bucket([]byte(hostBucket)).Put([]byte(key), []byte(value)) })
}

// write returns once change is on disk.
func (t *table) write(change func(*bolt.Tx) error) error {
	t.mu.Lock()
	b := t.next
	b.writes = append(b.writes, change)
	t.mu.Unlock()

	t.committing.Lock()
	defer t.committing.Unlock()
	if !b.done {
		t.mu.Lock()
		t.next = &batch{}
		t.mu.Unlock()
		b.done, b.err = true, t.db.Update(b.apply)
	}
	return b.err
}

func (b *batch) apply(tx *bolt.Tx) error {
	for _, change := range b.writes {
		if err := change(tx); err != nil {
			return err
		}
	}
	return nil
}

// save stores an instance's record and those of its players that have changed.
func (t *table) save(id string, rec *record, s *seats) error {
	return t.write(func(tx *bolt.Tx) error {
		b, err := tx.Bucket([]byte(instancesBucket)).CreateBucketIfNotExists([]byte(id))
		if err != nil {
			return err
		}
		players, err := b.CreateBucketIfNotExists([]byte(playersBucket))
		if err != nil {
			return err
		}
		for playerID := range s.unsaved {
			if p, ok := s.players[playerID]; ok {
				err = putJSON(players, playerID, p)
			} else {
				err = players.Delete([]byte(playerID))
			}
			if err != nil {
				return err
			}
		}
		return putJSON(b, recordKey, rec)
	})
}

func putJSON(b *bolt.Bucket, key string, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return b.Put([]byte(key), text)
}

func (t *table) remove(id string) error {
	return t.write(func(tx *bolt.Tx) error {
		if err := tx.Bucket([]byte(instancesBucket)).DeleteBucket([]byte(id)); !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
		return nil
	})
}

// stored is one instance as it was read from the table.
type stored struct {
	record  *record
	players map[string]player
}

func (t *table) load() (map[string]stored, error) {
	all := map[string]stored{}
	return all, t.db.View(func(tx *bolt.Tx) error {
		instances := tx.Bucket([]byte(instancesBucket))
		return instances.ForEachBucket(func(id []byte) (err error) {
			if all[string(id)], err = read(instances.Bucket(id)); err != nil {
				return fmt.Errorf("%s: instance %s is damaged: %w", t.db.Path(), id, err)
			}
			return nil
		})
	})
}

func read(b *bolt.Bucket) (stored, error) {
	s := stored{record: &record{}, players: map[string]player{}}
	if err := json.Unmarshal(b.Get([]byte(recordKey)), s.record); err != nil {
		return s, err
	}
	return s, b.Bucket([]byte(playersBucket)).ForEach(func(id, text []byte) error {
		var p player
		err := json.Unmarshal(text, &p)
		s.players[string(id)] = p
		return err
	})
}
