package meter

// Volume is Traffic without the drops.
type Volume struct{ Packets, Bytes [Directions]uint64 }

// Add adds o's counts to v.
func (v *Volume) Add(o Volume) {
	for d := range Directions {
		v.Packets[d] += o.Packets[d]
		v.Bytes[d] += o.Bytes[d]
	}
}

// Since is what has been added to an earlier reading of the same counters.
func (v Volume) Since(earlier Volume) Volume {
	for d := range Directions {
		v.Packets[d] -= min(earlier.Packets[d], v.Packets[d])
		v.Bytes[d] -= min(earlier.Bytes[d], v.Bytes[d])
	}
	return v
}
