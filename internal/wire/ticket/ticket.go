// Package ticket has the format of tickets, and of the messages with which a client shows one to an edge.
// docs/ticket-format.md gives the layouts and the reasons for them.
//
// A ticket is a body and its HMAC-SHA256. The first half of that is the tag, which travels with the
// body and shows that the ticket is authentic. The second half is the secret, which never travels, and
// authenticates each message. So an edge that has the key can check a message with no stored state.
package ticket

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// The limits of a ticket's names, in bytes.
const (
	MaxServer = 255
	MaxPlayer = 128
)

const (
	version     = 1
	expiresAt   = 1 + 4 // the offset in a body
	namesAt     = expiresAt + 4
	macSize     = 16 // of a tag, a secret, and the MAC of a message
	maxBodySize = namesAt + 1 + MaxServer + 1 + MaxPlayer
)

var errMalformed = errors.New("not a ticket")

// Body is what a ticket says. One that comes from this package is well-formed.
type Body []byte

// NewBody returns the body that admits a player to a server.
func NewBody(server, player string, issued, expires time.Time) (Body, error) {
	switch {
	case server == "" || len(server) > MaxServer:
		return nil, fmt.Errorf("a server's name must have 1 to %d bytes", MaxServer)
	case player == "" || len(player) > MaxPlayer:
		return nil, fmt.Errorf("a player's name must have 1 to %d bytes", MaxPlayer)
	case min(issued.Unix(), expires.Unix()) < 0 || max(issued.Unix(), expires.Unix()) > math.MaxUint32:
		return nil, errors.New("a ticket's times must lie between the years 1970 and 2105")
	}
	b := binary.BigEndian.AppendUint32([]byte{version}, uint32(issued.Unix()))
	b = binary.BigEndian.AppendUint32(b, uint32(expires.Unix()))
	b = append(append(b, byte(len(server))), server...)
	return append(append(b, byte(len(player))), player...), nil
}

// cutBody returns the body that b starts with. The error is io.ErrUnexpectedEOF if b is too short to tell.
func cutBody(b []byte) (Body, error) {
	if len(b) > 0 && b[0] != version {
		return nil, errMalformed
	}
	size := namesAt
	for _, limit := range [...]int{MaxServer, MaxPlayer} {
		if len(b) <= size {
			return nil, io.ErrUnexpectedEOF
		}
		if b[size] == 0 || int(b[size]) > limit {
			return nil, errMalformed
		}
		size += 1 + int(b[size])
	}
	if len(b) < size {
		return nil, io.ErrUnexpectedEOF
	}
	return Body(b[:size:size]), nil
}

// Issued is when the ticket was signed.
func (b Body) Issued() time.Time { return time.Unix(int64(binary.BigEndian.Uint32(b[1:])), 0) }

// Expires is the first moment at which the ticket is no longer valid.
func (b Body) Expires() time.Time { return time.Unix(int64(binary.BigEndian.Uint32(b[expiresAt:])), 0) }

// Server is the name of the route that the ticket is for.
func (b Body) Server() []byte { return b[namesAt+1:][:b[namesAt]] }

// Player is the name that the signer has given the ticket's holder.
func (b Body) Player() []byte { return b[namesAt+1+len(b.Server())+1:] }

// AppendRenewed appends a copy of the body that has another expiry.
func (b Body) AppendRenewed(dst []byte, expires time.Time) Body {
	dst = append(dst, b...)
	binary.BigEndian.PutUint32(dst[len(dst)-len(b)+expiresAt:], uint32(expires.Unix()))
	return dst
}

// Ticket is all that a client needs.
type Ticket struct {
	Body        Body
	Tag, Secret [macSize]byte
}

// Text is the ticket as one line. It holds the secret.
func (t Ticket) Text() string {
	return base64.RawURLEncoding.EncodeToString(slices.Concat(t.Body, t.Tag[:], t.Secret[:]))
}

// Parse reads what Text has written. It allows space around it, and base64's padding. Its error never quotes the text.
func Parse(text string) (Ticket, error) {
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil {
		return Ticket{}, fmt.Errorf("%w: it is not in the URL-safe form of base64", errMalformed)
	}
	switch body, err := cutBody(b); {
	case errors.Is(err, errMalformed):
		return Ticket{}, fmt.Errorf("%w of version %d", errMalformed, version)
	case err != nil || len(b) < len(body)+2*macSize:
		return Ticket{}, fmt.Errorf("%w: it is cut short", errMalformed)
	case len(b) > len(body)+2*macSize:
		return Ticket{}, fmt.Errorf("%w: something follows its end", errMalformed)
	default:
		return Ticket{body, [macSize]byte(b[len(body):]), [macSize]byte(b[len(body)+macSize:])}, nil
	}
}

// Signer signs with one key, and allocates nothing to do so. It is not safe for concurrent use.
type Signer struct {
	mac hash.Hash
	sum [sha256.Size]byte
}

// NewSigner takes a key as it stands on its line in a file.
func NewSigner(key string) *Signer { return &Signer{mac: hmac.New(sha256.New, []byte(key))} }

// Sign returns the ticket for a body, which it doesn't copy.
func (s *Signer) Sign(body Body) Ticket {
	s.mac.Reset()
	s.mac.Write(body)
	sum := s.mac.Sum(s.sum[:0])
	return Ticket{body, [macSize]byte(sum), [macSize]byte(sum[macSize:])}
}

// Recover returns the whole ticket, if the key has signed the body and given it that tag.
func (s *Signer) Recover(body Body, tag [macSize]byte) (Ticket, bool) {
	t := s.Sign(body)
	return t, hmac.Equal(t.Tag[:], tag[:])
}
