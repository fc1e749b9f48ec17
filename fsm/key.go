package fsm

import (
	"strconv"
	"strings"
)

// A Key names a row: a [Tag], a table byte, an entity's ID and, for a sub-row,
// a separator and the sub-row's name. Every row thus names its owner, and
// lives in its owner's shard.
type Key string

// A Tag is the first byte of a key. It names a kind of entity and says where
// that kind lives: 'a' to 'z' are spread over the data shards by ID, 'A' to 'Z'
// are in the control shard, and '0' to '9' exist once in every shard.
type Tag byte

const (
	// engineTag holds each shard's outbox, cursors, awaited answers, format, layout and defaults.
	engineTag Tag = '0'
	// RequestTag is for origins that are no entity, only a place for an answer.
	RequestTag Tag = 'c'

	entityTable = "/"
	// separator occurs in no UTF-8 text, so any text can be an ID.
	separator = "\xff"
)

// The engine's own tables. Rules use letters.
const (
	layoutTable    = '0'
	answerTable    = '1'
	lockTable      = '2'
	linkTable      = '3'
	outboxTable    = '4'
	awaitedTable   = '5'
	formatTable    = '6'
	defaultsTable  = '7'
	barrierTable   = '8'
	retentionTable = '9'
)

// Key returns the key of the entity with this ID, which must be UTF-8.
func (t Tag) Key(id string) Key { return Key(rune(t)) + entityTable + Key(id) }

// In returns the key of a shard's own entity, for the tags '0' to '9'.
func (t Tag) In(g Shard) Key {
	digits := strconv.Itoa(int(g))
	return t.Key("000"[min(len(digits), 3):] + digits)
}

// Prefix is shared by the keys of all entities with this tag, and no others.
func (t Tag) Prefix() Key { return Key(rune(t)) + entityTable }

// table is shared by the keys of all sub-rows in one table of this kind.
func (t Tag) table(name byte) Key { return Key([]byte{byte(t), name}) }

// Tag returns the kind of entity that owns the row.
func (k Key) Tag() Tag { return Tag(k[0]) }

// ID returns the ID of the entity that owns the row.
func (k Key) ID() string {
	id, _, _ := strings.Cut(string(k[2:]), separator)
	return id
}

// Owner returns the key of the entity that owns the row.
func (k Key) Owner() Key { return k.Tag().Key(k.ID()) }

// Name returns a sub-row's name within its table.
func (k Key) Name() string {
	_, name, _ := strings.Cut(string(k), separator)
	return name
}

func (k Key) isEntity() bool { return len(k) >= 2 && k[1] == entityTable[0] }

func (k Key) isAnswer() bool { return len(k) >= 2 && k[1] == answerTable }

func (k Key) subRow(table byte, name string) Key {
	return k[:1] + Key(rune(table)) + k[2:] + separator + Key(name)
}

// Ordinal returns a sub-row name that sorts as n does.
func Ordinal(n uint64) string {
	digits := strconv.FormatUint(n, 16)
	return "0000000000000000"[len(digits):] + digits
}

// in returns the key of the same row in another shard's own entity.
func (k Key) in(g Shard) Key {
	return k[:2] + k.Tag().In(g)[2:] + k[2+len(k.ID()):]
}

// isPerShard reports whether every shard has its own entity of this kind.
func (t Tag) isPerShard() bool { return t <= '9' }
