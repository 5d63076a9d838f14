package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// A certificate expires soon once it has used expiringShare of its lifetime and has less than expiringWithin left, as in
// the chart's alert. Issuers renew at about two thirds, so a fixed time would be wrong for either six days or ninety.
const (
	expiringShare  = 0.85
	expiringWithin = 30 * 24 * time.Hour
)

// Certificate is one with which a route ends TLS. Only its name and ID are set if the edge doesn't have it.
type Certificate struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	Hosts     []string  `json:"hosts,omitempty"`
	MoreHosts int       `json:"more_hosts,omitempty"` // that Hosts leaves out
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	Error     string    `json:"error,omitempty"` // why its newest version was refused
}

// CertificateID stands for a certificate's name in the public metrics, since that may be a server's name or a file's path.
func CertificateID(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:6])
}

// Missing reports whether the edge has no version of the certificate.
func (c *Certificate) Missing() bool { return c.NotAfter.IsZero() }

// Invalid says why clients refuse the certificate at that time, or is empty. The text follows the certificate's name.
func (c *Certificate) Invalid(now time.Time) string {
	switch {
	case c.Missing():
	case now.After(c.NotAfter):
		return "expired at " + c.NotAfter.UTC().Format(time.RFC3339)
	case now.Before(c.NotBefore):
		return "isn't valid until " + c.NotBefore.UTC().Format(time.RFC3339)
	}
	return ""
}

// Risk is like Invalid, for what needs attention though clients may not have noticed it.
func (c *Certificate) Risk(now time.Time) string {
	switch left := c.NotAfter.Sub(now); {
	case c.Missing():
		return "hasn't reached the edge"
	case c.Error != "":
		return "has a new version that was refused, so the last good one stays: " + c.Error
	case left >= 0 && left < expiringWithin && c.LifetimeUsed(now) > expiringShare:
		return fmt.Sprintf("expires at %s, and should have been renewed by now", c.NotAfter.UTC().Format(time.RFC3339))
	}
	return ""
}

// LifetimeUsed is a fraction, which is over 1 once the certificate has expired.
func (c *Certificate) LifetimeUsed(now time.Time) float64 {
	return float64(now.Unix()-c.NotBefore.Unix()) / float64(max(c.NotAfter.Unix()-c.NotBefore.Unix(), 1))
}
