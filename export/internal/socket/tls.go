package socket

import (
	"crypto/tls"
	"strings"
)

// ParseTLSVersion parses a version as database clients name it, such as TLSv1.2.
// An empty name gives 0, which selects the default in a tls.Config.
func ParseTLSVersion(name string) (version uint16, ok bool) {
	version, ok = map[string]uint16{
		"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.0": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11,
		"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
	}[strings.ToLower(strings.TrimSpace(name))]
	return version, ok
}
