package xds

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
)

// checker reads one resource, and keeps the first reason to refuse it. Getters
// of protobuf messages accept nil, so reading can go on after a refusal.
type checker struct{ err error }

func (c *checker) refuse(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// only refuses a message that sets any field but those named. What we don't
// know may be a restriction, so nothing is ignored.
func (c *checker) only(m proto.Message, fields ...protoreflect.Name) {
	message := m.ProtoReflect()
	kind := message.Descriptor().Name()
	message.Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !slices.Contains(fields, field.Name()) {
			c.refuse("%s.%s is not supported", kind, field.Name())
		}
		return true
	})
	if len(message.GetUnknown()) > 0 {
		c.refuse("%s has a field that this release doesn't know", kind)
	}
}

// unpack reads packed into m, which may set only the named fields.
func (c *checker) unpack(packed *anypb.Any, m proto.Message, fields ...protoreflect.Name) {
	if !packed.MessageIs(m) {
		c.refuse("%.120q is not supported here, only %s", packed.GetTypeUrl(), m.ProtoReflect().Descriptor().FullName())
	} else if len(packed.GetValue()) > maxResourceSize {
		c.refuse("it is larger than the limit of %d KiB", maxResourceSize>>10)
	} else if err := (proto.UnmarshalOptions{RecursionLimit: maxResourceDepth}).Unmarshal(packed.GetValue(), m); err != nil {
		c.refuse("it is damaged, or nested deeper than the limit of %d: %w", maxResourceDepth, err)
	}
	c.only(m, fields...)
}

func (c *checker) address(a *corev3.Address) netip.AddrPort {
	socket := a.GetSocketAddress()
	c.only(a, "socket_address")
	c.only(socket, "protocol", "address", "port_value", "ipv4_compat")
	addr, err := netip.ParseAddr(socket.GetAddress())
	if err != nil || addr.Zone() != "" {
		c.refuse("address %.60q is not an IP address", socket.GetAddress())
	}
	port := socket.GetPortValue()
	if port < 1 || port > 65535 {
		c.refuse("port %d is not from 1 to 65535", port)
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// timeout returns zero for one that isn't set.
func (c *checker) timeout(d *durationpb.Duration, field string) time.Duration {
	if d != nil && (d.AsDuration() < time.Millisecond || d.AsDuration() > 24*time.Hour) {
		c.refuse("%s of %s is not from 1ms to 24h", field, d.AsDuration())
	}
	return d.AsDuration()
}

// single returns the only item of a list.
func single[T any](c *checker, list []T, what string) (item T) {
	if len(list) != 1 {
		c.refuse("it has %d %s, and must have one", len(list), what)
		return item
	}
	return list[0]
}
