package state

import (
	"fmt"
	"hash/crc32"
	"time"
)

// The file is lines of JSON: a header, and then entries to replay in order.
// Their types are that format, and may only gain fields while its version stands.
const (
	formatName    = "relay-state"
	formatVersion = 1
)

// header is padded to headerSize, and rewritten in place after each entry. A
// process can't be killed halfway through so small a write, so the file is whole
// up to Length at every moment, and any damage shows in Checksum.
type header struct {
	Format   string    `json:"format"`
	Version  int       `json:"version"`
	Source   string    `json:"source"`  // a hash of where the routes come from
	Saved    time.Time `json:"saved"`   // when the sessions were last known to be open
	Current  time.Time `json:"current"` // when the routes were last known to be right
	Length   int64     `json:"length"`
	Checksum uint32    `json:"checksum"` // CRC-32 of the entries, and then of the two times
}

const headerSize = 256

func (h *header) checksum(entries uint32) uint32 {
	return crc32.Update(entries, crc32.IEEETable, fmt.Append(nil, h.Saved.UnixMilli(), h.Current.UnixMilli()))
}
