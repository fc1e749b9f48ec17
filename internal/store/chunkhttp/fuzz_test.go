package chunkhttp

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

func record(c chunk.Chunk) []byte {
	d := c.Digest()
	return append(binary.BigEndian.AppendUint32(d[:], uint32(len(c.Data()))), c.Data()...)
}

func FuzzBatch(f *testing.F) {
	whole := slices.Concat(record(chunk.New([]byte("one"))), record(chunk.New(nil)))
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(bytes.Repeat([]byte{0xff}, headerBytes))
	f.Fuzz(func(t *testing.T, body []byte) {
		batch, err := readBatch(bytes.NewReader(body), make([]byte, len(body)), func(int) {})
		var again []byte
		for _, c := range batch {
			again = append(again, record(chunk.New(c.Data()))...)
		}
		if err == nil && !bytes.Equal(again, body) || err != nil && Reason(err) == "" {
			t.Errorf("%x was read as %x: %v", body, again, err)
		}
	})
}

func FuzzStream(f *testing.F) {
	digests := []chunk.Digest{chunk.New([]byte("one")).Digest(), chunk.New(nil).Digest()}
	const whole = "\x00\x00\x00\x03one\x00\x00\x00\x00"
	for _, body := range []string{whole, whole[:5], "\x00\x00\x00\x03two", "\xff\xff\xff\xff"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var again []byte
		_ = readStream(bytes.NewReader(body), digests, nil, func(c chunk.Chunk) bool {
			again = append(again, record(c)[len(chunk.Digest{}):]...)
			return true
		})
		if !bytes.HasPrefix(body, again) || !bytes.HasPrefix([]byte(whole), again) || string(body) == whole && string(again) != whole {
			t.Errorf("%x was read as %x", body, again)
		}
	})
}
