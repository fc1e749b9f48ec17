package formats

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/lobbynode/lobbynode/cluster/wire"
	"github.com/lobbynode/lobbynode/fsm/pb"
)

// Private messages may be renamed, which buf would call a break. These tests hold
// them to the last release by their numbers alone.

func releasedFiles(t *testing.T) *protoregistry.Files {
	packed, err := os.ReadFile("../../tools/buf/baseline.binpb.gz")
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unpacked)
	set := new(descriptorpb.FileDescriptorSet)
	if err := cmp.Or(err, proto.Unmarshal(data, set)); err != nil {
		t.Fatal(err)
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func messagesIn(files *protoregistry.Files, pkg protoreflect.FullName) (all []protoreflect.MessageDescriptor) {
	files.RangeFilesByPackage(pkg, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Messages().Len() {
			all = append(all, file.Messages().Get(i))
		}
		return true
	})
	return all
}

func declaredNumber(d protoreflect.MessageDescriptor) uint32 {
	return proto.GetExtension(d.Options(), pb.E_Number).(uint32)
}

// A comparison notes how today's messages would misread released ones.
type comparison struct {
	seen   map[protoreflect.FullName]bool
	breaks []string
}

func (c *comparison) messages(was, is protoreflect.MessageDescriptor) {
	if c.seen[was.FullName()] {
		return
	}
	c.seen[was.FullName()] = true
	for i := range was.Fields().Len() {
		old := was.Fields().Get(i)
		switch now := is.Fields().ByNumber(old.Number()); {
		case now == nil && is.ReservedRanges().Has(old.Number()):
		case now == nil:
			c.breaks = append(c.breaks, fmt.Sprintf("%s is gone, and its number is not reserved", old.FullName()))
		case now.Kind() != old.Kind() || now.Cardinality() != old.Cardinality() || now.HasPresence() != old.HasPresence():
			c.breaks = append(c.breaks, fmt.Sprintf("%s has changed its type", old.FullName()))
		case old.Message() != nil:
			c.messages(old.Message(), now.Message())
		case old.Enum() != nil:
			c.enums(old.Enum().Values(), now.Enum().Values())
		}
	}
}

func (c *comparison) enums(was, is protoreflect.EnumValueDescriptors) {
	for i := range was.Len() {
		if is.ByNumber(was.Get(i).Number()) == nil {
			c.breaks = append(c.breaks, fmt.Sprintf("%s is gone", was.Get(i).FullName()))
		}
	}
}

func TestPrivateMessagesKeepTheirNumbers(t *testing.T) {
	released, c := releasedFiles(t), comparison{seen: map[protoreflect.FullName]bool{}}
	stored, byNumber := pb.File_fsm_pb_number_proto.Package(), map[uint32]protoreflect.MessageDescriptor{}
	for _, d := range messagesIn(protoregistry.GlobalFiles, stored) {
		if n := declaredNumber(d); n == 0 || byNumber[n] != nil {
			t.Errorf("%s needs an option (number) of its own", d.FullName())
		}
		byNumber[declaredNumber(d)] = d
	}
	for _, was := range messagesIn(released, stored) {
		// In format 1's release, a message's number was a hash of its name.
		if is := byNumber[cmp.Or(declaredNumber(was), uint32(xxhash.Sum64String(string(was.FullName()))))]; is != nil {
			c.messages(was, is)
		}
	}
	// A message between nodes is known by its name, or by a field of one that is.
	between := wire.File_cluster_wire_wire_proto.Package()
	for _, was := range messagesIn(released, between) {
		if is, err := protoregistry.GlobalFiles.FindDescriptorByName(was.FullName()); err == nil {
			c.messages(was, is.(protoreflect.MessageDescriptor))
		}
	}
	all := append(messagesIn(released, stored), messagesIn(released, between)...)
	for _, was := range all {
		if !c.seen[was.FullName()] {
			t.Errorf("no message stands for %s", was.FullName())
		}
	}
	if len(all) < 100 || len(c.breaks) > 0 {
		t.Errorf("of %d released messages: %q", len(all), c.breaks)
	}
}

func TestComparisonSeesAMessageThatIsMisread(t *testing.T) {
	c := comparison{seen: map[protoreflect.FullName]bool{}}
	c.messages((&pb.Link{}).ProtoReflect().Descriptor(), (&pb.Position{}).ProtoReflect().Descriptor())
	for _, want := range []string{"Link.acked has changed its type", "Link.received is gone"} {
		if !strings.Contains(strings.Join(c.breaks, "\n"), want) {
			t.Errorf("want %q among %q", want, c.breaks)
		}
	}
}
