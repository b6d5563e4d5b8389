package mqtt

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// identity is a certificate and its key, and the PEM files that hold them.
type identity struct {
	certificate       *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// issue makes a certificate for 127.0.0.1 or, with no signer, an authority.
func issue(t *testing.T, name string, signer *identity, changes ...func(*x509.Certificate)) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	made := &identity{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: signer == nil, BasicConstraintsValid: true,
	}}
	for _, change := range changes {
		change(made.certificate)
	}
	if signer == nil {
		signer = made
	}
	certificate, err := x509.CreateCertificate(rand.Reader, made.certificate, signer.certificate, key.Public(), signer.key)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	made.certFile = file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	made.keyFile = file(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	return made
}

func file(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func tlsBroker(t *testing.T, ca, server *identity, config ...string) *mosquitto.Broker {
	t.Helper()
	return mosquitto.Start(t, append(config, "cafile "+ca.certFile, "certfile "+server.certFile, "keyfile "+server.keyFile)...)
}

func withPassword(t *testing.T) []string {
	return []string{"allow_anonymous false", "password_file " + mosquitto.PasswordFile(t, "shed", "s3cret")}
}

func TestTLSWithAPassword(t *testing.T) {
	t.Parallel()
	ca := issue(t, "ca", nil)
	broker := tlsBroker(t, ca, issue(t, "broker", ca), withPassword(t)...)
	fromNotepad := append([]byte("\ufeff"), bytes.ReplaceAll(read(t, ca.certFile), []byte("\n"), []byte("\r\n"))...)
	online(t, Options{Broker: "tls://" + broker.Address(), CAFile: file(t, fromNotepad), Username: "shed", Password: "s3cret"})
	operator := broker.With("--cafile", ca.certFile, "-u", "shed", "-P", "s3cret")
	ping(t, operator, operator.Subscribe(replyTopic+"#"))
}

func TestTLSWithAClientCertificateThatIsRenewedWhileRunning(t *testing.T) {
	t.Parallel()
	ca := issue(t, "ca", nil)
	broker := tlsBroker(t, ca, issue(t, "broker", ca), "require_certificate true", "use_identity_as_username true")
	old, renewed := issue(t, "shed", ca, expired), issue(t, "shed", ca)
	shed := launch(t, Options{Broker: "tls://" + broker.Address(), CAFile: ca.certFile, CertFile: old.certFile, KeyFile: old.keyFile})
	shed.logged("cert_file and key_file")

	must(t, os.WriteFile(old.certFile, read(t, renewed.certFile), 0o600))
	must(t, os.WriteFile(old.keyFile, read(t, renewed.keyFile), 0o600))
	await(t, shed.Ready(), "the connection")
	op := issue(t, "op", ca)
	operator := broker.With("--cafile", ca.certFile, "--cert", op.certFile, "--key", op.keyFile)
	ping(t, operator, operator.Subscribe(replyTopic+"#"))
}

func expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }

func TestWebSockets(t *testing.T) {
	t.Parallel()
	ca := issue(t, "ca", nil)
	server := issue(t, "broker", ca)
	for scheme, secure := range map[string][]string{"ws": nil, "wss": {"certfile " + server.certFile, "keyfile " + server.keyFile}} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			port := mosquitto.FreePort(t)
			broker := mosquitto.Start(t, append([]string{"listener " + port + " 127.0.0.1", "socket_domain ipv4", "protocol websockets"}, secure...)...)
			options := Options{Broker: scheme + "://127.0.0.1:" + port + "/mqtt"}
			if secure != nil {
				options.CAFile = ca.certFile
			}
			online(t, options)
			ping(t, broker.Client, broker.Subscribe(replyTopic+"#"))
		})
	}
}

func TestAFailedConnectionIsLoggedWithItsFix(t *testing.T) {
	t.Parallel()
	ca, stranger := issue(t, "ca", nil), issue(t, "stranger", nil)
	server := issue(t, "broker", ca)
	secure := tlsBroker(t, ca, server, withPassword(t)...).Address()
	mutual := tlsBroker(t, ca, server, "require_certificate true").Address()
	outdated := tlsBroker(t, ca, issue(t, "broker", ca, expired)).Address()
	misnamed := tlsBroker(t, ca, issue(t, "broker", ca, func(c *x509.Certificate) { c.IPAddresses = nil })).Address()
	for name, test := range map[string]struct {
		options Options
		fix     string
	}{
		"wrong password":        {Options{Broker: "tls://" + secure, CAFile: ca.certFile, Username: "shed", Password: "mistyped"}, "check username and password"},
		"no login":              {Options{Broker: "tls://" + secure, CAFile: ca.certFile}, "check username and password"},
		"untrusted authority":   {Options{Broker: "tls://" + secure, CAFile: stranger.certFile}, "set ca_file"},
		"no ca_file":            {Options{Broker: "tls://" + secure}, "ca_file"},
		"expired broker":        {Options{Broker: "tls://" + outdated, CAFile: ca.certFile}, "this host's clock"},
		"another name":          {Options{Broker: "tls://" + misnamed, CAFile: ca.certFile}, "subjectAltName"},
		"no client certificate": {Options{Broker: "tls://" + mutual, CAFile: ca.certFile}, "cert_file and key_file"},
		"untrusted client": {Options{Broker: "tls://" + mutual, CAFile: ca.certFile, CertFile: stranger.certFile, KeyFile: stranger.keyFile},
			"cert_file and key_file"},
		"plain to a TLS port": {Options{Broker: "tcp://" + secure}, "the scheme"},
		"TLS to a plain port": {Options{Broker: "tls://" + mosquitto.Start(t).Address()}, "this port speaks TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			shed := launch(t, test.options)
			shed.logged("no connection")
			if log := shed.log.String(); !strings.Contains(log, test.fix) || strings.Contains(log, "mistyped") || shed.Connected() {
				t.Errorf("want it offline, with %q in the log and no password", test.fix)
			}
		})
	}
}

// configured makes a channel that is never run.
func configured(options Options) (*Channel, error) {
	options.Take = func(Command) {}
	return New(options)
}

func TestBrokerURLsGetTheirDefaults(t *testing.T) {
	for setting, want := range map[string]string{
		"pi":                       "tcp://pi:1883",
		"pi:1884":                  "tcp://pi:1884",
		"MQTT://pi":                "mqtt://pi:1883",
		"mqtts://pi":               "mqtts://pi:8883",
		"tls://[::1]":              "tls://[::1]:8883",
		"ws://pi/mqtt":             "ws://pi:80/mqtt",
		"wss://pi/mqtt?token=mine": "wss://pi:443/mqtt",
	} {
		channel, err := configured(Options{Device: "shed", Broker: setting})
		if must(t, err); channel.endpoint.String() != want {
			t.Errorf("%q became %s, want %s", setting, channel.endpoint, want)
		}
	}
}

func TestBadSettingsAreRefusedWithTheirFix(t *testing.T) {
	one, other := issue(t, "one", nil), issue(t, "other", nil)
	for says, spoil := range map[string]func(*Options){
		"device: ":            func(o *Options) { o.Device = "shed/#" },
		"with no @":           func(o *Options) { o.Groups = []string{"@farm"} },
		"not a URL":           func(o *Options) { o.Broker = "" },
		"unknown scheme":      func(o *Options) { o.Broker = "http://pi" },
		"1 to 65535":          func(o *Options) { o.Broker = "tcp://pi:70000" },
		"login in its URL":    func(o *Options) { o.Broker = "tcp://shed:s3cret@pi" },
		"move it to username": func(o *Options) { o.Broker = "tcp://shed:s3cret/x@pi" },
		"no username":         func(o *Options) { o.Password = "s3cret" },
		"keep_alive":          func(o *Options) { o.KeepAlive = time.Millisecond },
		"max_message_bytes":   func(o *Options) { o.MaxMessage = -1 },
		"reconnect_spread":    func(o *Options) { o.Spread = new(-time.Second) },
		"progress cannot":     func(o *Options) { o.Progress = "few" },
		"not encrypted":       func(o *Options) { o.Broker, o.CAFile = "tcp://pi", one.certFile },
		"cannot be read":      func(o *Options) { o.CAFile = filepath.Join(t.TempDir(), "absent") },
		"no PEM certificate":  func(o *Options) { o.CAFile = one.keyFile },
		"is over 1048576":     func(o *Options) { o.CAFile = file(t, make([]byte, maxPEM+1)) },
		"no cert_file":        func(o *Options) { o.KeyFile = one.keyFile },
		"and its key":         func(o *Options) { o.CertFile, o.KeyFile = one.certFile, other.keyFile },
	} {
		options := Options{Device: "shed", Broker: "tls://pi"}
		spoil(&options)
		_, err := configured(options)
		if expectError(t, err, tools.InvalidArgs, says); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q shows the password", err)
		}
	}
}
