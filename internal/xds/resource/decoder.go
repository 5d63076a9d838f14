package resource

import (
	"cmp"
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

// decoder reads one resource, and keeps the first reason to refuse it. Getters
// of protobuf messages accept nil, so reading can go on after a refusal.
type decoder struct {
	err     error
	maxSize int // 0 for maxResourceSize
}

func (d *decoder) refuse(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// allowOnly refuses a message that sets any field but the named ones. A field
// that the relay doesn't implement may be a restriction, so none is ignored.
func (d *decoder) allowOnly(m proto.Message, fields ...protoreflect.Name) {
	message := m.ProtoReflect()
	kind := message.Descriptor().Name()
	message.Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !slices.Contains(fields, field.Name()) {
			d.refuse("%s.%s is not supported", kind, field.Name())
		}
		return true
	})
	if len(message.GetUnknown()) > 0 {
		d.refuse("%s has a field that this release doesn't know", kind)
	}
}

// unpack reads packed into m, which may set only the named fields.
func (d *decoder) unpack(packed *anypb.Any, m proto.Message, fields ...protoreflect.Name) {
	if !packed.MessageIs(m) {
		d.refuse("%.120q is not supported here, only %s", packed.GetTypeUrl(), m.ProtoReflect().Descriptor().FullName())
	} else if limit := cmp.Or(d.maxSize, maxResourceSize); len(packed.GetValue()) > limit {
		d.refuse("it is larger than the limit of %d KiB", limit>>10)
	} else if err := (proto.UnmarshalOptions{RecursionLimit: maxResourceDepth}).Unmarshal(packed.GetValue(), m); err != nil {
		d.refuse("it is damaged, or nested deeper than the limit of %d: %w", maxResourceDepth, err)
	}
	d.allowOnly(m, fields...)
}

func (d *decoder) address(a *corev3.Address) netip.AddrPort {
	socket := a.GetSocketAddress()
	d.allowOnly(a, "socket_address")
	d.allowOnly(socket, "protocol", "address", "port_value", "ipv4_compat")
	addr, err := netip.ParseAddr(socket.GetAddress())
	if err != nil || addr.Zone() != "" {
		d.refuse("address %.60q is not an IP address", socket.GetAddress())
	}
	port := socket.GetPortValue()
	if port < 1 || port > 65535 {
		d.refuse("port %d is not from 1 to 65535", port)
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// timeout returns zero for one that isn't set.
func (d *decoder) timeout(m *durationpb.Duration, field string) time.Duration {
	timeout := m.AsDuration()
	if m != nil && (timeout < time.Millisecond || timeout > 24*time.Hour) {
		d.refuse("%s of %s is not from 1ms to 24h", field, timeout)
	}
	return timeout
}

// single returns the only item of a list.
func single[T any](d *decoder, list []T, what string) (item T) {
	if len(list) != 1 {
		d.refuse("it has %d %s, and must have one", len(list), what)
		return item
	}
	return list[0]
}
