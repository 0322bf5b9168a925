// Package secrets detects passwords that a malformed connection string leaves
// in a field, such as the host, that error messages include.
package secrets

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// getPasswordKeyPattern returns a pattern that also matches a suffix, as in sslpassword or
// after a missing separator. It does not match bypass= or host:port.
var getPasswordKeyPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(password|passwd|pwd|\bpass|auth_pass)\s*(=|%3d)|\b(password|pwd)\s*:\D`)
})

// HasPasswordKey reports whether any of texts contains a key such as "password=" or "pwd:".
func HasPasswordKey(texts ...string) bool {
	return slices.ContainsFunc(texts, getPasswordKeyPattern().MatchString)
}

// FindPasswordKey returns the index in text of the first match of HasPasswordKey, or -1.
func FindPasswordKey(text string) int {
	if match := getPasswordKeyPattern().FindStringIndex(text); match != nil {
		return match[0]
	}
	return -1
}

// IsHostWithPassword reports whether host contains a colon but is not an IP address, as
// when the @ after user:password is missing.
func IsHostWithPassword(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && strings.Contains(host, ":")
}
