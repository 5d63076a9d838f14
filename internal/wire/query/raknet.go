package query

import (
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// An unconnected ping is its ID, a time, the magic bytes and the client's GUID. The pong is its
// ID, that time, the server's GUID, the magic bytes and whatever the game adds.
const (
	rakNetPingID, rakNetPongID = 0x01, 0x1c

	rakNetMagic       = "\x00\xff\xff\x00\xfe\xfe\xfe\xfe\xfd\xfd\xfd\xfd\x12\x34\x56\x78"
	rakNetPongMagicAt = 1 + 8 + 8
)

// rakNetPing is RakNet's unconnected ping, which Minecraft's Bedrock servers answer.
type rakNetPing struct{ time, guid uint64 }

func newRakNetPing() rakNetPing { return rakNetPing{uint64(time.Now().UnixMilli()), rand.Uint64()} }

func (p rakNetPing) Request() []byte {
	b := binary.BigEndian.AppendUint64([]byte{rakNetPingID}, p.time)
	return binary.BigEndian.AppendUint64(append(b, rakNetMagic...), p.guid)
}

// Read doesn't compare the time, so that a server which writes its own there passes too.
func (rakNetPing) Read(reply []byte) (bool, []byte) {
	const end = rakNetPongMagicAt + len(rakNetMagic)
	return len(reply) >= end && reply[0] == rakNetPongID && string(reply[rakNetPongMagicAt:end]) == rakNetMagic, nil
}
