package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/export/internal/socket"
)

// The values of ssl-mode.
const (
	modeDisabled       = "disabled"
	modePreferred      = "preferred"
	modeRequired       = "required"
	modeVerifyCA       = "verify-ca"
	modeVerifyIdentity = "verify-identity"
)

var (
	// sslModes is in ascending order of strictness.
	sslModes = []string{modeDisabled, modePreferred, modeRequired, modeVerifyCA, modeVerifyIdentity}
	// sslModeAliases are the names in MariaDB's JDBC driver and in libpq.
	sslModeAliases = map[string]string{
		"disable": modeDisabled, "prefer": modePreferred, "require": modeRequired, "trust": modeRequired,
		"verify-full": modeVerifyIdentity,
	}
	// unsupportedChecks are options of the official clients that restrict which certificates are accepted.
	unsupportedChecks = []string{"ssl-crl", "ssl-crlpath", "ssl-fp", "ssl-fplist"}
)

// A tlsPolicy is what an ssl-mode requests.
type tlsPolicy struct {
	config     *tls.Config // nil for no TLS
	isRequired bool
}

func getStricterMode(a, b string) string {
	if slices.Index(sslModes, b) > slices.Index(sslModes, a) {
		return b
	}
	return a
}

// getFileSSLMode returns the mode that the option file requests with the options
// of either client, or "". If the two disagree, the stricter applies.
func (o options) getFileSSLMode() string {
	mode := normalizeOptionName(o["ssl-mode"])
	switch {
	case o["ssl"] == switchOff && mode == "":
		return modeDisabled
	case o["ssl-verify-server-cert"] == switchOn && o["ssl"] != switchOff:
		return modeVerifyIdentity
	case o["ssl"] == switchOn && (mode == modeDisabled || mode == modePreferred):
		return modeRequired
	}
	return mode
}

// getSSLMode returns the effective mode. merged has the options of the file and of the URL.
func getSSLMode(merged, fromURL options) (string, error) {
	hasAuthorities := merged["ssl-ca"] != "" || merged["ssl-capath"] != ""
	defaultMode := modePreferred
	if hasAuthorities {
		defaultMode = modeVerifyCA
	} else if merged["ssl"] == switchOn || merged["ssl-cert"] != "" {
		defaultMode = modeRequired
	}
	urlMode, minimum := normalizeOptionName(fromURL["ssl-mode"]), fromURL[minimumSSLMode]
	if minimum == modeDisabled {
		urlMode = cmp.Or(urlMode, modeDisabled)
	}
	mode := cmp.Or(sslModeAliases[urlMode], urlMode, merged.getFileSSLMode(), defaultMode)
	if !slices.Contains(sslModes, mode) {
		return "", errors.New("ssl-mode must be disabled, preferred, required, verify_ca or verify_identity")
	}
	if minimum == modeVerifyCA && !hasAuthorities {
		minimum = modeVerifyIdentity
	}
	mode = getStricterMode(mode, minimum)
	if fromURL[verifyIfRequired] == switchOn && mode != modeDisabled && mode != modePreferred {
		mode = modeVerifyIdentity
	}
	for _, name := range unsupportedChecks {
		if merged[name] != "" && urlMode == "" && mode != modeDisabled {
			return "", newURLError("the option file sets %s, which is not supported", name).
				WithHint("to connect without that check, set ssl-mode in the URL")
		}
	}
	return mode, nil
}

func newTLSPolicy(merged, fromURL options, host string, isSocket bool) (tlsPolicy, error) {
	mode, err := getSSLMode(merged, fromURL)
	if err != nil || mode == modeDisabled || mode == modePreferred && isSocket {
		return tlsPolicy{}, err
	}
	config := &tls.Config{
		ServerName:         host,
		InsecureSkipVerify: mode != modeVerifyIdentity,
		CipherSuites:       listCipherSuites(),
	}
	if mode == modePreferred {
		config.MinVersion = tls.VersionTLS10 // this mode accepts even plain text
	}
	if err := setVersions(config, merged["tls-version"]); err != nil {
		return tlsPolicy{}, err
	}
	config.RootCAs, err = loadAuthorities(merged["ssl-ca"], merged["ssl-capath"])
	if err != nil {
		return tlsPolicy{}, err
	}
	if certFile, keyFile := merged["ssl-cert"], merged["ssl-key"]; certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(cmp.Or(certFile, keyFile), cmp.Or(keyFile, certFile))
		if err != nil {
			return tlsPolicy{}, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if mode == modeVerifyCA {
		// Anybody can obtain a certificate for their own name from the system's authorities.
		if config.RootCAs == nil {
			return tlsPolicy{}, newURLError("ssl-mode=verify_ca requires ssl-ca").
				WithHint("ssl-mode=verify_identity can use the system's certificate authorities")
		}
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, config.RootCAs)
		}
	}
	return tlsPolicy{config: config, isRequired: mode != modePreferred}, nil
}

// listCipherSuites adds to Go's defaults those with RSA key exchange, the only
// kind that MySQL 5.7 has in common with Go. Go offers them last.
func listCipherSuites() []uint16 {
	var ids []uint16
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
}

// setVersions applies tls-version, a list such as "TLSv1.2,TLSv1.3", unless it is empty.
func setVersions(config *tls.Config, list string) error {
	if list == "" {
		return nil
	}
	var versions []uint16
	for name := range strings.SplitSeq(list, ",") {
		version, ok := socket.ParseTLSVersion(name)
		if !ok || version == 0 {
			return errors.New("tls-version must be a list of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3")
		}
		versions = append(versions, version)
	}
	config.MinVersion, config.MaxVersion = slices.Min(versions), slices.Max(versions)
	return nil
}

// loadAuthorities reads the PEM certificates in a file and in a directory. It returns nil if both are "".
func loadAuthorities(file, directory string) (*x509.CertPool, error) {
	if file == "" && directory == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	addFile := func(path string) error {
		pem, err := os.ReadFile(path)
		if err == nil && !pool.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
			err = fmt.Errorf("%s contains no PEM certificate", path)
		}
		return err
	}
	if file != "" {
		if err := addFile(file); err != nil {
			return nil, fmt.Errorf("ssl-ca: %w", err)
		}
	}
	if directory != "" {
		entries, err := os.ReadDir(directory)
		if err != nil {
			return nil, fmt.Errorf("ssl-capath: %w", err)
		}
		for _, entry := range entries {
			_ = addFile(filepath.Join(directory, entry.Name())) // the directory may contain other files
		}
	}
	return pool, nil
}

// verifyChain verifies a certificate's signatures, but not its host name.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}
