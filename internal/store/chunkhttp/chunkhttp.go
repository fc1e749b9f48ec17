// Package chunkhttp carries a store over plain HTTP, both for the API and between nodes.
// It is part of lobbynode's implementation, not its public API.
//
//	GET  /v1/chunks/DIGEST  answers with the chunk's bytes
//	POST /v1/chunks         takes a batch: each chunk's digest, its length in four bytes, and its bytes
//	POST /v1/chunks/lacks   takes digests, end to end, and answers with those that are lacking
//	POST /v1/chunks/stream  takes digests too, and answers with each chunk's length in four bytes, and its bytes
//
// The bytes are not wrapped in messages, which would copy them twice more. They go by
// HTTP/1.1, on connections of their own, so no call ever waits behind them.
package chunkhttp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/lobbynode/lobbynode/internal/store/chunk"
)

// The routes, as patterns of an [net/http.ServeMux].
const (
	GetRoute    = "GET " + chunksPath + "/{digest}"
	PutRoute    = "POST " + chunksPath
	LacksRoute  = "POST " + lacksPath
	StreamRoute = "POST " + streamPath
)

const (
	chunksPath = "/v1/chunks"
	lacksPath  = chunksPath + "/lacks"
	streamPath = chunksPath + "/stream"
	// unverified is the query by which a reader says that it will verify the chunk, and so
	// spares the node from doing that too.
	unverified = "verify=false"

	reasonHeader = "Lobby-Reason"
	contentType  = "application/octet-stream"

	// MaxDigests is the most that one request asks about.
	MaxDigests   = 1024
	lengthBytes  = 4
	headerBytes  = sha256.Size + lengthBytes
	maxBatchBody = chunk.BatchBytes + chunk.BatchChunks*headerBytes
)

var (
	errMalformed = errors.New("the request is malformed")
	errBusy      = errors.New("the node has as many transfers as it can take; retry shortly")
)

// reasons gives the errors their names in the API.
var reasons = []struct {
	err  error
	name string
}{
	{errMalformed, "bad_request"},
	{errBusy, "overloaded"},
	{chunk.ErrFull, "storage_full"},
	{chunk.ErrUnavailable, "unavailable"},
	{chunk.ErrTooLarge, "too_large"},
	{chunk.ErrDamaged, "chunk_damaged"},
	{chunk.ErrNotFound, "chunk_not_found"},
}

// Reason returns the API's name for an error of a store or of a [Server], or "" if it has none.
func Reason(err error) string {
	for _, r := range reasons {
		if errors.Is(err, r.err) {
			return r.name
		}
	}
	return ""
}

// readDigests reads a body that is digests, end to end.
func readDigests(body io.Reader) ([]chunk.Digest, error) {
	raw, err := io.ReadAll(io.LimitReader(body, MaxDigests*sha256.Size+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(raw)%sha256.Size != 0 {
		return nil, fmt.Errorf("%w: send at most %d digests of %d bytes each, end to end", errMalformed, MaxDigests, sha256.Size)
	}
	digests := make([]chunk.Digest, len(raw)/sha256.Size)
	for i := range digests {
		digests[i] = chunk.Digest(raw[i*sha256.Size:])
	}
	return digests, nil
}

// joinDigests is the inverse of [readDigests].
func joinDigests(digests []chunk.Digest) []byte {
	raw := make([]byte, 0, len(digests)*sha256.Size)
	for _, d := range digests {
		raw = append(raw, d[:]...)
	}
	return raw
}
