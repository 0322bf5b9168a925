package mysql_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
)

// startLegacyServer mocks MySQL 5.7 up to the login, which it refuses inside TLS. It has
// only RSA key exchange in common with Go, and no version above maxVersion.
func startLegacyServer(t *testing.T, maxVersion uint16) (url string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	template := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_CBC_SHA},
		MinVersion:   tls.VersionTLS10,
		MaxVersion:   maxVersion,
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	greeting := "\x0a5.7.44\x00\x01\x00\x00\x0012345678\x00\x00\x8a\x2d\x02\x00\x08\x00\x15" +
		strings.Repeat("\x00", 10) + "123456789012\x00mysql_native_password\x00"
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			const sslRequestLength = 4 + 32
			_, _ = io.WriteString(conn, buildPacket(0, greeting))
			_, _ = io.CopyN(io.Discard, conn, sslRequestLength)
			secure := tls.Server(conn, config)
			if _, err := secure.Read(make([]byte, 1024)); err == nil {
				_, _ = io.WriteString(secure, buildPacket(3, "\xff\x15\x04#28000the login arrived"))
			}
			_ = secure.Close()
		}
	}()
	return "mysql://me:s3cret@" + listener.Addr().String()
}

func TestLegacyTLS(t *testing.T) {
	openSSLBuild, yaSSLBuild := startLegacyServer(t, tls.VersionTLS12), startLegacyServer(t, tls.VersionTLS11)
	for url, expected := range map[string]string{
		openSSLBuild + "?ssl-mode=required":                   "the login arrived",
		yaSSLBuild:                                            "the login arrived",
		yaSSLBuild + "?ssl-mode=required":                     "set tls-version=TLSv1.1",
		yaSSLBuild + "?ssl-mode=required&tls-version=TLSv1.1": "the login arrived",
	} {
		_, err := withURL(url, newQueryJob("SELECT 1")).Write(t.Context(), io.Discard)
		assertContains(t, fmt.Sprint(err), expected)
	}
}
