package proxyproto

import "encoding/binary"

// The types of TLVs, and the flag that says that the client has used TLS.
const (
	typeALPN, typeAuthority = 0x01, 0x02
	typeSSL, typeSSLVersion = 0x20, 0x21
	clientSSL               = 0x01
)

// maxServerName is the longest that DNS allows. A client can send a much longer one.
const maxServerName = 255

// TLS is what a handshake has settled. Only the Version is never empty.
type TLS struct{ Version, ServerName, ALPN string }

// AppendTo adds TLVs to a whole header. One of version 1 has no place for them, and stays as it is.
func (t TLS) AppendTo(header []byte) []byte {
	if len(header) < fixedSize || string(header[:len(signatureV2)]) != signatureV2 {
		return header
	}
	if t.ALPN != "" {
		header = appendTLV(header, typeALPN, []byte(t.ALPN))
	}
	if t.ServerName != "" && len(t.ServerName) <= maxServerName {
		header = appendTLV(header, typeAuthority, []byte(t.ServerName))
	}
	// The number after the flags is 0 only for a client certificate that has been verified, and there is none.
	ssl := binary.BigEndian.AppendUint32([]byte{clientSSL}, 1)
	header = appendTLV(header, typeSSL, appendTLV(ssl, typeSSLVersion, []byte(t.Version)))
	binary.BigEndian.PutUint16(header[fixedSize-2:], uint16(len(header)-fixedSize))
	return header
}

func appendTLV(b []byte, kind byte, value []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(b, kind), uint16(len(value))), value...)
}
