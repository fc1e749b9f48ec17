// Package config reads what people write: TOML files, with the line of every
// key; key and secret files; and a command's layered settings. It is part of
// lobbynode's implementation, not its public API.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	// MaxFile is the most bytes in any file.
	MaxFile = 1 << 20
	// maxKeys bounds the decoder's search for duplicates, which is quadratic.
	maxKeys = 20_000
)

// An Error is a fault in a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// InFile names the file in which err was found, as FILE:LINE if it has a line.
func InFile(path string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, e.Line, e.Message)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// ParseTOML returns the document's top-level table.
func ParseTOML(data []byte) (Value, error) {
	data, err := text(data)
	if err != nil {
		return Value{}, err
	}
	root, err := locate(data)
	if err != nil {
		return Value{}, err
	}
	table := map[string]any{}
	if err := toml.Unmarshal(data, &table); err != nil {
		return Value{}, syntaxError(data, err)
	}
	return Value{data: table, place: root}, nil
}

func syntaxError(data []byte, err error) *Error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	line, column := 1, 1
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column = e.Position()
	}
	for range line - 1 {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	// The decoder names only the first byte of what a word processor leaves behind.
	if r, size := utf8.DecodeRune(data[min(column-1, len(data)):]); size > 1 {
		cause = fmt.Sprintf("column %d has %#U; retype it as a plain space, quote or letter, or put the text in quotes", column, r)
	}
	return &Error{line, "not valid TOML: " + Printable(cause)}
}

// A place is where a key first appears, and the keys under it.
type place struct {
	line, offset int
	keys         map[string]*place
	// items are the tables of an array.
	items []*place
	// below is set for a string whose text begins on the line after its quotes.
	below bool
}

// locator finds the lines that the decoder does not keep.
type locator struct {
	data     []byte
	newlines []int
	keys     int
}

// locate stops quietly at a syntax error, which the decoder goes on to report.
func locate(data []byte) (*place, error) {
	l := locator{data: data}
	for i, b := range data {
		if b == '\n' {
			l.newlines = append(l.newlines, i)
		}
	}
	var parser unstable.Parser
	parser.Reset(data)
	root := &place{line: 1}
	table := root
	for parser.NextExpression() {
		node := parser.Expression()
		var last *place
		if node.Kind == unstable.KeyValue {
			last = l.visit(table, node)
		} else {
			if table = l.descend(root, node); node.Kind == unstable.ArrayTable {
				table = l.addItem(table, node.Child())
			}
			last = table
		}
		if l.keys > maxKeys {
			return nil, &Error{last.line, fmt.Sprintf("the file has more than %d keys", maxKeys)}
		}
	}
	return root, nil
}

// visit records a key and the keys within its value.
func (l *locator) visit(at *place, node *unstable.Node) *place {
	if node.Kind == unstable.KeyValue {
		at, node = l.descend(at, node), node.Value()
	}
	if raw := l.data[node.Raw.Offset:]; node.Kind == unstable.String {
		at.below = bytes.HasPrefix(raw, []byte("\"\"\"\n")) || bytes.HasPrefix(raw, []byte("'''\n"))
	}
	for children := node.Children(); children.Next(); {
		if child := children.Node(); node.Kind == unstable.Array && child.Kind == unstable.InlineTable {
			l.visit(l.addItem(at, child), child)
		} else {
			l.visit(at, child)
		}
	}
	return at
}

func (l *locator) placeOf(node *unstable.Node) *place {
	before, _ := slices.BinarySearch(l.newlines, int(node.Raw.Offset))
	return &place{line: before + 1, offset: int(node.Raw.Offset)}
}

// addItem records one more table of an array, which begins at a node.
func (l *locator) addItem(array *place, node *unstable.Node) *place {
	array.items = append(array.items, l.placeOf(node))
	return array.items[len(array.items)-1]
}

// descend records each part of a dotted key.
func (l *locator) descend(at *place, node *unstable.Node) *place {
	counted := false
	for parts := node.Key(); parts.Next(); {
		name := string(parts.Node().Data)
		if at.keys[name] == nil {
			if at.keys == nil {
				at.keys = map[string]*place{}
			}
			at.keys[name] = l.placeOf(parts.Node())
			l.keys, counted = l.keys+1, true
		}
		at = at.keys[name]
	}
	if !counted { // a key repeated in an array of tables still costs the decoder
		l.keys++
	}
	return at
}

// Entries returns the keys of a table in the order of the file.
func (v Value) Entries() ([]Value, error) {
	table, ok := v.data.(map[string]any)
	if !ok {
		return nil, v.wrongType("a table")
	}
	entries := make([]Value, 0, len(table))
	for key, data := range table {
		entries = append(entries, Value{Key: key, parent: v.Path(), data: data, place: cmp.Or(v.place.keys[key], v.place)})
	}
	slices.SortFunc(entries, func(a, b Value) int { return cmp.Compare(a.place.offset, b.place.offset) })
	return entries, nil
}

// Fields is Entries for a table with a known set of keys. Each Key is respelt
// as it is in known, whatever its letter case, dashes or underscores.
func (v Value) Fields(known []string) ([]Value, error) {
	entries, err := v.Entries()
	if err != nil {
		return nil, err
	}
	seen := map[string]int{}
	for i, entry := range entries {
		at := slices.Index(known, entry.Key)
		if at < 0 {
			at = slices.IndexFunc(known, func(key string) bool { return fold(key) == fold(entry.Key) })
		}
		if at < 0 {
			return nil, entry.Errorf("is an unknown key; %s", Suggest(entry.Key, known))
		}
		if line, repeated := seen[known[at]]; repeated {
			return nil, entry.Errorf("is already set on line %d; keep one of the two", line)
		}
		seen[known[at]] = entry.Line()
		entries[i].Key = known[at]
	}
	return entries, nil
}

func fold(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

// text returns a file's UTF-8 text with no byte order mark and LF line ends.
func text(data []byte) ([]byte, error) {
	if len(data) > MaxFile {
		return nil, &Error{1, "the file is larger than 1 MiB"}
	}
	if before, _, found := bytes.Cut(data, []byte{0}); found {
		return nil, &Error{bytes.Count(before, []byte("\n")) + 1, "the file is UTF-16 or binary; save it as UTF-8"}
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))), nil
}
