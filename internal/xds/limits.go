package xds

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// maxMessageSize has room for the largest table there can be, every port on
	// both protocols, in one response. gRPC's default of 4 MiB ends at about 9,000 routes.
	maxMessageSize = 128 << 20

	// Size alone bounds too little: two bytes on the wire can be a struct of a hundred in memory.
	maxResources = 1 << 18 // twice that table
	maxFields    = 8 * maxResources
	maxDepth     = 100 // as in Envoy

	// A resource is opaque in its message, and is decoded within limits of its own.
	maxResourceSize  = 64 << 10 // a hundred times that of a plain route's listener
	maxResourceDepth = 32
)

// overLimit has the code that gRPC itself gives a message that is too large.
func overLimit(format string, args ...any) error {
	return status.Errorf(codes.ResourceExhausted, format, args...)
}

// isOverLimit reads the words of ours and of gRPC's, since proxies give that code for a rate too.
func isOverLimit(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.ResourceExhausted && (strings.Contains(s.Message(), "than the limit of") || strings.Contains(s.Message(), "larger than max"))
}

// codec is gRPC's own, except that it leaves decoding to receive. From inside
// a codec, a refusal would come out as an internal error.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (codec) Unmarshal(data mem.BufferSlice, decode any) error {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	decode.(func([]byte))(buffer.ReadOnlyData())
	return nil
}

// receive reads the next message of a stream that has our codec.
func receive(stream interface{ RecvMsg(any) error }, m proto.Message) (err error) {
	if failed := stream.RecvMsg(func(wire []byte) { err = unmarshal(wire, m) }); failed != nil {
		return failed
	}
	return err
}

func unmarshal(wire []byte, m proto.Message) error {
	if err := new(census).count(wire, m.ProtoReflect().Descriptor(), 1); err != nil {
		return err
	}
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(wire, m)
}

// census goes through a message before anything is allocated for it.
type census struct{ fields int }

func (c *census) count(wire []byte, kind protoreflect.MessageDescriptor, depth int) error {
	if depth > maxDepth {
		return overLimit("a message is nested deeper than the limit of %d", maxDepth)
	}
	items := map[protowire.Number]int{}
	for len(wire) > 0 {
		number, wireType, size := protowire.ConsumeField(wire)
		if size < 0 {
			return fmt.Errorf("%s can't be decoded: %w", kind.Name(), protowire.ParseError(size))
		}
		value := wire[:size]
		wire = wire[size:]
		if c.fields++; c.fields > maxFields {
			return overLimit("a message has more than the limit of %d fields", maxFields)
		}
		field := kind.Fields().ByNumber(number)
		if field == nil {
			continue
		}
		if items[number]++; items[number] > maxResources {
			return overLimit("%s.%s has more than the limit of %d items", kind.Name(), field.Name(), maxResources)
		}
		if field.Message() != nil && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(value)
			inner, _ := protowire.ConsumeBytes(value[tagSize:])
			if err := c.count(inner, field.Message(), depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
