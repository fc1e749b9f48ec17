package control

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxState keeps a formatted line within MaxHealthLine. It counts characters.
const maxState = 128

// Health is what a game server says to whoever connects to its health port.
type Health struct {
	Players    int
	State      string // free text
	Uptime     time.Duration
	InstanceID string // optional; the agent fails a probe that names another instance
}

// String returns the line without its ending, such as "OK;3;Playing;1240". The
// state is cut to 128 characters, and whatever would break the line becomes a space.
func (h Health) String() string {
	line := fmt.Sprintf("OK;%d;%.*s;%d", h.Players, maxState, plain(h.State), h.Uptime/time.Second)
	if h.InstanceID != "" {
		line += ";" + plain(h.InstanceID)
	}
	return line
}

func plain(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == ';' || unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s))
}

var errHealthTooLong = fmt.Errorf("the health line is longer than the limit of %d bytes", MaxHealthLine)

// ReadHealth reads and parses one health line, which ends in LF, CRLF or the
// end of the stream. Give r a deadline.
func ReadHealth(r io.Reader) (Health, error) {
	line, err := bufio.NewReaderSize(r, MaxHealthLine).ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return Health{}, errHealthTooLong
	case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
		return Health{}, fmt.Errorf("no health line: %w", err)
	}
	return ParseHealth(string(line))
}

// ParseHealth reads a health line. The text fields that it returns are valid
// UTF-8 with no control characters.
func ParseHealth(line string) (Health, error) {
	if len(line) > MaxHealthLine {
		return Health{}, errHealthTooLong
	}
	line = strings.TrimSpace(strings.TrimPrefix(line, bom))
	fields := strings.Split(line, ";")
	if len(fields) < 4 || len(fields) > 5 || !strings.EqualFold(strings.TrimSpace(fields[0]), "OK") {
		return Health{}, fmt.Errorf("the health line %.80q is not OK;<players>;<state>;<uptimeSeconds>[;<instanceId>]", line)
	}
	players, err := strconv.ParseUint(strings.TrimSpace(fields[1]), 10, 31)
	if err != nil {
		return Health{}, fmt.Errorf("the health line's player count %.32q is not a whole number", fields[1])
	}
	uptime, err := ParseSeconds(fields[3])
	if err != nil {
		return Health{}, fmt.Errorf("the health line's uptime: %w", err)
	}
	h := Health{Players: int(players), State: plain(fields[2]), Uptime: uptime}
	if len(fields) == 5 {
		h.InstanceID = plain(fields[4])
	}
	return h, nil
}
