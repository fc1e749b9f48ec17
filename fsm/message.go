package fsm

import (
	"fmt"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Message is a generated protobuf message.
type Message = pb.Message

// Ptr constrains a type parameter to be *T and a [Message].
type Ptr[T any] interface {
	*T
	Message
}

// VerbOf returns the number that names m in logs and outboxes. A message of
// package pb declares its own. A public request, whose name is permanent anyway,
// has a hash of that name.
func VerbOf(m Message) uint32 {
	d := m.ProtoReflect().Descriptor()
	if number, ok := declaredNumbers[d]; ok {
		return number
	}
	return uint32(xxhash.Sum64String(string(d.FullName())))
}

// declaredNumbers is read once, as every message that is sent needs its own.
var declaredNumbers = func() map[protoreflect.MessageDescriptor]uint32 {
	numbers := map[protoreflect.MessageDescriptor]uint32{}
	for d := range pb.AllMessages {
		numbers[d] = proto.GetExtension(d.Options(), pb.E_Number).(uint32)
	}
	return numbers
}()

// NewEnvelope addresses m to an entity. The call may be nil.
func NewEnvelope(to Key, m Message, call *pb.Call) *pb.Envelope {
	return &pb.Envelope{To: []byte(to), Verb: VerbOf(m), Body: Encode(m), Call: call}
}

// Encode returns m's bytes.
func Encode(m Message) []byte {
	b, err := m.MarshalVT()
	if err != nil {
		panic(err) // Only proto2's required fields can fail, and we have none.
	}
	return b
}

// Decode parses a row's data or an answer's body.
func Decode[T any, P Ptr[T]](b []byte) (P, error) {
	m := P(new(T))
	if _, err := unmarshal(m, b); err != nil {
		return nil, fmt.Errorf("decode %T: %w", m, err)
	}
	return m, nil
}

// mustDecode is for bytes that this replica encoded itself.
func mustDecode[T any, P Ptr[T]](b []byte) P {
	m, err := Decode[T, P](b)
	if err != nil {
		panic(err)
	}
	return m
}

// lender returns a [mustDecode] for long runs of rows, which gives the same message each time.
func lender[T any, P Ptr[T]]() func([]byte) P {
	m := new(T)
	return func(data []byte) P {
		*m = *new(T)
		if _, err := unmarshal(P(m), data); err != nil {
			panic(err)
		}
		return m
	}
}

// forbidMaps panics if d can hold a map. Maps encode in a varying order, which
// would make replicas differ.
func forbidMaps(d protoreflect.MessageDescriptor, seen map[protoreflect.FullName]bool) {
	if seen[d.FullName()] {
		return
	}
	seen[d.FullName()] = true
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		if f.IsMap() {
			panic(fmt.Sprintf("fsm: %s is a map; use a sorted list", f.FullName()))
		}
		if f.Message() != nil {
			forbidMaps(f.Message(), seen)
		}
	}
}

// The reasons that the engine itself gives.
const (
	ReasonConflict   = "request_conflict"
	ReasonOverloaded = "overloaded"
	ReasonInternal   = "internal"
)

// ReasonRateLimited is a rule's way to say "not yet". Like [ReasonOverloaded] it is
// not stored, so that a retry with the same request ID runs.
const ReasonRateLimited = "rate_limited"
