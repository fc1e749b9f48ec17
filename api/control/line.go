package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Line is one line of the control link.
type Line struct {
	// Seq numbers a line that wants an Ack. On an Ack, it names the line answered.
	Seq uint64
	// HasSeq tells a Seq of 0 from none. Parse always sets it; a writer need not.
	HasSeq  bool
	Message Message
}

// WantsAck reports whether the sender waits for a Reply.
func (l Line) WantsAck() bool {
	_, isAck := l.Message.(Ack)
	return l.numbered() && !isAck
}

// Reply returns the line that answers l.
func (l Line) Reply(a Ack) Line { return Line{Seq: l.Seq, HasSeq: l.numbered(), Message: a} }

func (l Line) numbered() bool { return l.HasSeq || l.Seq != 0 }

// bom is what some runtimes put in front of the first text written to a stream.
const bom = "\uFEFF"

// Parse reads one line. It forgives a byte order mark, stray white space, the
// verb's letter case and a missing empty object. Every error is an *Error, and
// comes with a Line that can be replied to if its seq was legible.
func Parse(text []byte) (Line, error) {
	if len(text) > MaxLine {
		return Line{}, refuse(ReasonTooLarge, "the line is %d bytes; the limit is %d", len(text), MaxLine)
	}
	verb, object := split(text)
	var head struct {
		Seq *uint64 `json:"seq"`
	}
	if object[0] != '{' {
		return Line{}, refuse(ReasonBadRequest, "a line is a verb, a space and a JSON object")
	}
	if err := json.Unmarshal(object, &head); err != nil {
		return Line{}, malformed(err)
	}
	var l Line
	if head.Seq != nil {
		l.Seq, l.HasSeq = *head.Seq, true
	}
	m, err := decode(verb, object)
	if err == nil && !utf8.Valid(object) {
		err = refuse(ReasonBadRequest, "the line is not UTF-8")
	}
	if err == nil {
		m, err = normalize(m)
	}
	switch {
	case err == nil:
		l.Message = m
		return l, nil
	case verb == Ack{}.Verb():
		// Its seq is one of the reader's own, so a reply would answer some other line.
		return Line{}, err
	}
	return l, err
}

func split(text []byte) (verb string, object []byte) {
	text = trim(text)
	end := bytes.IndexAny(text, " \t{")
	if end < 0 {
		return strings.ToUpper(string(text)), []byte("{}")
	}
	return strings.ToUpper(string(text[:end])), bytes.TrimSpace(text[end:])
}

func trim(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(text, []byte(bom)))
}

func decodeAs[M Message](object []byte) (Message, error) {
	var m M
	if err := json.Unmarshal(object, &m); err != nil {
		return nil, malformed(err)
	}
	return m, nil
}

// malformed explains a decoding error without quoting the line, which may hold a secret.
func malformed(err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return refuse(ReasonBadRequest, "%.64q has the wrong type or is out of range: want %s", e.Field, e.Type.Kind())
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return refuse(ReasonBadRequest, "the JSON is malformed at its byte %d; it must be one object on one line", e.Offset)
	}
	return refuse(ReasonBadRequest, "the JSON is malformed")
}

// Format returns the text of l, with its ending. It refuses what Parse would
// refuse, with an *Error.
func Format(l Line) ([]byte, error) {
	m, err := normalize(l.Message)
	if err != nil {
		return nil, err
	}
	var object bytes.Buffer
	enc := json.NewEncoder(&object)
	enc.SetEscapeHTML(false) // escapes could push a result past its limit
	if err := enc.Encode(m); err != nil {
		return nil, refuse(ReasonBadRequest, "%s cannot be encoded: %v", m.Verb(), err)
	}
	fields := object.Bytes()[1:]
	text := []byte(m.Verb() + " {")
	if l.numbered() {
		text = fmt.Appendf(text, `"seq":%d`, l.Seq)
		if fields[0] != '}' {
			text = append(text, ',')
		}
	}
	text = append(text, fields...)
	if len(text) > MaxLine {
		return nil, refuse(ReasonTooLarge, "%s is %d bytes; the limit is %d", m.Verb(), len(text), MaxLine)
	}
	return text, nil
}
