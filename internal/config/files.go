package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// ReadFile is Read for a file.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// Read returns the UTF-8 text of up to MaxFile bytes, with no byte order mark
// and with LF line ends. Errors call the source name.
func Read(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if err != nil {
		return nil, err
	}
	if data, err = text(data); err != nil {
		return nil, InFile(name, err)
	}
	return data, nil
}

// ReadKey returns the API key or session token in a file.
func ReadKey(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	key, err := ParseKey(string(data))
	if err != nil {
		return "", fmt.Errorf("%s %w", path, err)
	}
	return key, nil
}

// ParseKey returns a key without the white space around it. Its error reads on
// from the name of the source, and never quotes the text.
func ParseKey(s string) (string, error) {
	switch s = strings.TrimSpace(s); {
	case s == "":
		return "", errors.New("is empty; it should hold a key from `lobbynode keys create` or `lobbynode keys root`")
	case len(s) > 4096 || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return "", errors.New("must hold one key and nothing else: no quotes, comments or further lines")
	}
	return s, nil
}
