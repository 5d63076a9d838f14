package mmsg

import "bytes"

// Copy is a datagram that has been received, and is outside any batch.
type Copy struct {
	payload     []byte
	flow        Flow
	options     IPOptions
	timestamp   int64
	reassembled bool
}

// Copy allocates.
func (d *Datagram) Copy() *Copy {
	return &Copy{bytes.Clone(d.Payload()), d.Flow(), d.IPOptions, d.control.timestamp, d.control.reassembled}
}

// Add is Read for a copy. The batch must be empty.
func (b *Batch) Add(c *Copy) *Datagram {
	d := &b.datagrams[0]
	b.used = 1
	d.SetLen(copy(d.Payload(), c.payload))
	d.SetFlow(c.flow)
	d.IPOptions, d.control.timestamp, d.control.reassembled = c.options, c.timestamp, c.reassembled
	return d
}
