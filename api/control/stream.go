package control

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"
)

// ErrLineTooLong ends a link, because the rest of the line may never come.
var ErrLineTooLong = fmt.Errorf("a control line is longer than the limit of %d bytes", MaxLine)

// Reader reads the lines of a control link. It holds at most one in memory.
type Reader struct {
	r *bufio.Reader
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{r: bufio.NewReader(r)} }

// Read returns the next line that is not blank. After an *Error, reply with its
// Ack if the line wants one, and read on. Any other error ends the link.
func (r *Reader) Read() (Line, error) {
	// Returning now and then lets a caller's rate limit see a flood of blank lines.
	for range MaxBlankLines + 1 {
		text, err := r.next()
		if err != nil {
			return Line{}, err
		}
		if len(trim(text)) > 0 {
			return Parse(text)
		}
	}
	return Line{}, refuse(ReasonTooLarge, "over %d blank lines in a row", MaxBlankLines)
}

// next is not a bufio.Scanner, which would search a long line from its start
// after every read, and hand over the stump of a line that a broken link cut off.
func (r *Reader) next() ([]byte, error) {
	var text []byte
	for {
		part, err := r.r.ReadSlice('\n')
		text = append(text, part...)
		switch {
		case err == nil && len(text) <= MaxLine:
			return text, nil
		case len(text) >= MaxLine:
			return nil, ErrLineTooLong
		case errors.Is(err, io.EOF) && len(text) > 0:
			return text, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

// Writer writes the lines of a control link. It is safe for concurrent use.
type Writer struct {
	mu sync.Mutex
	w  io.Writer
}

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{w: w} }

// Write sends l in one piece. After an *Error, nothing was written.
func (w *Writer) Write(l Line) error {
	text, err := Format(l)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.w.Write(text)
	return err
}
