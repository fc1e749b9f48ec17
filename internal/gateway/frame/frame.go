// Package frame reads and writes a socket's frames, in protobuf or JSON. It does no I/O, so one
// encoded frame can go to many sockets.
package frame

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lobbynode/lobbynode/api/lobbyv1"
	"github.com/lobbynode/lobbynode/fsm/refuse"
	"github.com/lobbynode/lobbynode/internal/gateway/age"
	"github.com/lobbynode/lobbynode/internal/gateway/request"
	"github.com/lobbynode/lobbynode/internal/refusal"
)

// Overhead is room for all of a frame but its body, and so for a first frame.
const Overhead = 4 << 10

// An Encoding is how a socket's frames are written.
type Encoding uint8

// The encodings, and their number.
const (
	Binary Encoding = iota
	JSON
	Encodings
)

// EncodingOf returns JSON or Binary.
func EncodingOf(json bool) Encoding {
	if json {
		return JSON
	}
	return Binary
}

// A Client is a [lobbyv1.ClientFrame] in either encoding.
type Client struct {
	ID                 uint32
	Method, Credential string
	Body               request.Payload
	Start              age.Start
	Moved              bool
	Greeting
}

// A Greeting has the fields that belong only in a socket's first frame.
type Greeting struct {
	Deltas  bool   `json:"deltas"`
	Movable bool   `json:"movable"`
	Below   uint32 `json:"below"`
}

func startOf(ageMs *uint32) age.Start {
	if ageMs == nil {
		return age.Start{}
	}
	return age.Of(*ageMs)
}

// Decode refuses only what cannot be answered. The body is its method's to judge.
func (e Encoding) Decode(data []byte) (f Client, err error) {
	if e == JSON {
		f, err = decodeJSONFrame(data)
	} else {
		f, err = decodeBinaryFrame(data)
	}
	if err == nil && f.ID == 0 {
		return f, refusal.New(refuse.BadRequest, "every frame needs an id above zero")
	}
	return f, err
}

func decodeBinaryFrame(data []byte) (Client, error) {
	var f lobbyv1.ClientFrame
	if err := request.FromBinary(data, &f); err != nil {
		return Client{}, refusal.New(refuse.BadRequest, "a binary frame must be a protobuf lobby.v1.ClientFrame; send JSON as text: %s", request.Plainly(err))
	}
	return Client{f.Id, f.Method, f.Credential, request.Payload{Data: f.Body}, startOf(f.AgeMs), f.Moved, Greeting{f.Deltas, f.Movable, f.Below}}, nil
}

func decodeJSONFrame(data []byte) (Client, error) {
	var f struct {
		ID         uint32          `json:"id"`
		Method     string          `json:"method"`
		Credential string          `json:"credential"`
		Body       json.RawMessage `json:"body"`
		AgeMs      *uint32         `json:"ageMs"`
		Moved      bool            `json:"moved"`
		Greeting
	}
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	d.DisallowUnknownFields()
	err := d.Decode(&f)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		err = fmt.Errorf("%s cannot be a %s", strings.TrimPrefix(wrong.Field, "Greeting."), wrong.Value)
	} else if ok {
		err = fmt.Errorf("this is a JSON %s", wrong.Value)
	} else if err == nil {
		if _, end := d.Token(); !errors.Is(end, io.EOF) {
			err = errors.New("there is more after it")
		}
	}
	if err != nil {
		return Client{}, refusal.New(refuse.BadRequest, "a text frame must be one JSON object with numbers id, ageMs and below, strings method and credential, booleans deltas, movable and moved, and an object body: %s", request.Plainly(err))
	}
	if string(f.Body) == "null" {
		f.Body = nil
	}
	return Client{f.ID, f.Method, f.Credential, request.Payload{Data: f.Body, JSON: true}, startOf(f.AgeMs), f.Moved, f.Greeting}, nil
}

// Reply encodes the answer to a call. It has no body if res is nil.
func (e Encoding) Reply(id uint32, res proto.Message, room Room) ([]byte, error) {
	if e == JSON {
		frame, err := jsonFrame(id, "body", res)
		if err != nil {
			return nil, err
		}
		return room.addToJSON(frame), nil
	}
	body, err := MarshalBinary(res)
	if err != nil {
		return nil, err
	}
	if field := room.binaryField(); field != nil {
		body = append(field, body...)
	}
	return (&lobbyv1.ServerFrame{Id: id, Body: body, PushedRoomId: room.PushedID}).MarshalVT()
}

// Error encodes the failure of a call, or with an ID of zero, the socket's last frame.
func (e Encoding) Error(id uint32, why *lobbyv1.SocketError) ([]byte, error) {
	if e == JSON {
		return jsonFrame(id, "error", why)
	}
	return (&lobbyv1.ServerFrame{Id: id, Error: why}).MarshalVT()
}

// Move encodes a request that the client go to another node.
func (e Encoding) Move(m *lobbyv1.Move) ([]byte, error) {
	if e == JSON {
		return jsonFrame(0, "move", m)
	}
	return (&lobbyv1.ServerFrame{Move: m}).MarshalVT()
}

// MarshalJSON writes a response as both the socket and HTTP send it.
func MarshalJSON(m proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m)
}

// MarshalBinary is the same for protobuf. Generated code is far quicker than reflection at a long list.
func MarshalBinary(m proto.Message) ([]byte, error) {
	if generated, ok := m.(interface{ MarshalVT() ([]byte, error) }); ok {
		return generated.MarshalVT()
	}
	return proto.Marshal(m)
}

// jsonFrame leaves out an ID of zero.
func jsonFrame(id uint32, field string, m proto.Message) ([]byte, error) {
	frame := []byte("{")
	if id != 0 {
		frame = strconv.AppendUint(append(frame, `"id":`...), uint64(id), 10)
	}
	if m == nil {
		return append(frame, '}'), nil
	}
	if id != 0 {
		frame = append(frame, ',')
	}
	value, err := MarshalJSON(m)
	return fmt.Appendf(frame, `"%s":%s}`, field, value), err
}
