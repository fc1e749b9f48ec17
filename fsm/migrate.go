package fsm

import (
	"cmp"
	"slices"
)

// When a shard's format rises, the rows that have a migration are rewritten once:
// some in each entry, and any that a step is about to touch. So play goes on
// meanwhile, and a row's version tells whether it is still old.

// maxMigrations bounds the rows that one entry migrates unasked.
const maxMigrations = 1024

// A migration brings the rows under one prefix to a format.
type migration struct {
	prefix  Key
	format  uint32
	rewrite func(*Machine, Row)
}

// Migrate has each entity of a kind take one more step, when its shard rises to the
// format. The step is stored in that format's shape, even if it changes nothing else.
func Migrate[S any](e Entity[S], format uint32, step func(*Tx, *S)) {
	e.rules.addMigration(migration{e.tag.Prefix(), format, func(m *Machine, r Row) {
		_, err := m.step(r, nil, func(tx *Tx, state Message) error {
			step(tx, any(state).(*S))
			return nil
		})
		if err != nil {
			m.fault(r.Key, err)
		}
	}})
}

// MigrateTable stores each sub-row of a table again, in the format's shape. A rule that
// reads one before then gets that shape from [Decode].
func MigrateTable[S, T any, P Ptr[T]](e Entity[S], format uint32, t Table[T, P]) {
	e.rules.addMigration(migration{e.tag.table(byte(t)), format, func(m *Machine, r Row) {
		m.write(Row{Key: r.Key, Data: Encode(mustDecode[T, P](r.Data)), Version: m.next()})
		m.effects.Changed = append(m.effects.Changed, r.Key)
	}})
}

// DropTable removes each sub-row of a table that the format no longer has.
func DropTable[S, T any, P Ptr[T]](e Entity[S], format uint32, t Table[T, P]) {
	e.rules.addMigration(migration{e.tag.table(byte(t)), format, func(m *Machine, r Row) {
		m.write(Row{Key: r.Key})
		m.effects.Changed = append(m.effects.Changed, r.Key)
	}})
}

// Migrating reports whether some of the shard's rows may have yet to be migrated.
func (tx *Tx) Migrating() bool { return tx.m.migration != nil }

func (r *Rules) addMigration(added migration) {
	r.migrations = append(r.migrations, added)
	slices.SortStableFunc(r.migrations, func(a, b migration) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.format, b.format))
	})
}

func (m *Machine) needs(g migration) bool { return m.migration.From < g.format && g.format <= m.format }

// migrate returns a row in the active format.
func (m *Machine) migrate(r Row) Row {
	if !r.Exists() || r.Version > m.migration.OldVersion {
		return r
	}
	migrated := false
	for _, g := range m.rules.migrations {
		if r.Exists() && g.prefix == r.Key[:2] && m.needs(g) {
			g.rewrite(m, r)
			r, migrated = m.get(r.Key), true
		}
	}
	if migrated && r.Exists() && r.Version <= m.migration.OldVersion {
		r.Version = m.next()
		m.write(r)
		m.effects.Changed = append(m.effects.Changed, r.Key)
	}
	return r
}

// migrateSome carries on with the migration, if there is one.
func (m *Machine) migrateSome() {
	if m.migration == nil {
		return
	}
	defer m.saveFormat()
	for range maxMigrations {
		r := m.nextToMigrate()
		if !r.Exists() {
			m.migration = nil
			return
		}
		m.migration.After = []byte(r.Key)
		m.migrate(r)
		m.drain()
	}
}

func (m *Machine) nextToMigrate() Row {
	after := Key(m.migration.After)
	for _, g := range m.rules.migrations {
		if m.needs(g) {
			if r := m.firstAfter(g.prefix, after); r.Exists() {
				return r
			}
		}
	}
	return Row{}
}
