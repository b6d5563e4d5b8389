package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Root is the project's top folder.
func Root(t testing.TB) string {
	t.Helper()
	folder, err := os.Getwd()
	Must(t, err)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatal("the test does not run inside the project")
	return ""
}

// BrokerFile is a file of packaging/brokers, with each old text in the pairs
// replaced by the new one. A text that it lacks fails the test.
func BrokerFile(t testing.TB, name string, pairs ...string) string {
	t.Helper()
	text := string(Read(t, filepath.Join(Root(t), "packaging", "brokers", name)))
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("%s has no %q", name, pairs[i])
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// RepeatEntry repeats a broker file's entry, from start to end, with each name in place of old.
func RepeatEntry(t testing.TB, text, start, end, old string, names ...string) string {
	t.Helper()
	before, rest, _ := strings.Cut(text, start)
	middle, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("there is no entry from %q to %q", start, end)
	}
	var entries strings.Builder
	for _, name := range names {
		entries.WriteString(regexp.MustCompile(`\b`+old+`\b`).ReplaceAllLiteralString(start+middle+end, name))
	}
	return before + entries.String() + after
}

// Password is a user's on the brokers that run the shipped files.
func Password(user string) string { return "secret-" + user }

// Certificate writes broker.pem, broker.key and ca.pem for 127.0.0.1, and returns the last one's path.
func Certificate(t testing.TB, folder string) (caFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	Write(t, folder, "broker.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	Write(t, folder, "broker.pem", public)
	return Write(t, folder, "ca.pem", public)
}
