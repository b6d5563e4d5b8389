package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxPEM is several times a bundle of every public authority.
const maxPEM = 1 << 20

// endpoint is where the broker is, and how to reach it.
type endpoint struct {
	url                       *url.URL // always with a port
	secure, websocket         bool
	caFile, certFile, keyFile string
}

func newEndpoint(options Options) (endpoint, error) {
	const forms = "write it as tcp://HOST:1883, tls://HOST:8883, ws://HOST/PATH or wss://HOST/PATH"
	text := strings.TrimSpace(options.Broker)
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	address, err := url.Parse(text)
	if strings.Contains(text, "@") && (err != nil || address.User != nil) {
		// Not quoted, or the password would reach the log.
		return endpoint{}, badSetting("broker has a login in its URL").WithHint("move it to username and password")
	}
	if err != nil || address.Hostname() == "" {
		return endpoint{}, badSetting("broker %s is not a URL with a host", names.Quote(options.Broker)).WithHint(forms)
	}
	e := endpoint{url: address, caFile: options.CAFile, certFile: options.CertFile, keyFile: options.KeyFile}
	var port string
	switch address.Scheme {
	case "tcp", "mqtt":
		port = "1883"
	case "tls", "ssl", "mqtts":
		port, e.secure = "8883", true
	case "ws":
		port, e.websocket = "80", true
	case "wss":
		port, e.websocket, e.secure = "443", true, true
	default:
		return endpoint{}, badSetting("broker has the unknown scheme %s", names.Quote(address.Scheme)).WithHint(forms)
	}
	port = cmp.Or(address.Port(), port)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return endpoint{}, badSetting("broker has the port %s", port).WithHint("use 1 to 65535")
	}
	address.Host = net.JoinHostPort(address.Hostname(), port)
	if !e.secure && e.caFile+e.certFile+e.keyFile != "" {
		return endpoint{}, badSetting("has TLS files, but %s is not encrypted", e).WithHint("start broker with tls:// or wss://")
	}
	_, err = e.tlsConfig()
	return e, err
}

// String leaves out the query, where some services want a token.
func (e endpoint) String() string {
	return (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}).String()
}

func (e endpoint) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: e.url.Hostname()}
	if e.caFile != "" {
		authorities, err := readPEM("ca_file", e.caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, badSetting("ca_file %s holds no PEM certificate", e.caFile).
				WithHint("it needs a BEGIN CERTIFICATE block; convert DER with: openssl x509 -inform der -in FILE")
		}
	}
	if e.certFile == "" {
		if e.keyFile != "" {
			return nil, badSetting("has key_file but no cert_file").WithHint("set cert_file to the certificate of that key")
		}
		return config, nil
	}
	certificate, err := readPEM("cert_file", e.certFile)
	if err != nil {
		return nil, err
	}
	key, err := readPEM("key_file", cmp.Or(e.keyFile, e.certFile))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, badSetting("cert_file and key_file are not a certificate and its key: %v", err).
			WithHint("give both as PEM, and the key with no passphrase")
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func readPEM(setting, path string) ([]byte, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxPEM+1))
	}
	if err != nil {
		return nil, badSetting("%s cannot be read: %v", setting, err).
			WithHint("check the path, and that the user who runs edgeclaw may read it")
	}
	if len(text) > maxPEM {
		return nil, badSetting("%s %s is over %d bytes", setting, path, maxPEM).WithHint("check the path: it should be a PEM file")
	}
	return plaintext.Clean(text), nil
}

func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	config, err := e.tlsConfig()
	if err != nil {
		return nil, err
	}
	if e.websocket {
		return e.dialWebsocket(ctx, config)
	}
	// TCP's own probes would add to MQTT's, every 15 s, on a line that may be metered.
	dialer := net.Dialer{KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, "tcp", e.url.Host)
	if err != nil {
		return nil, err
	}
	if conn = quickAck(conn.(*net.TCPConn)); !e.secure {
		return conn, nil
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// dialWebsocket leaves paho's dial, which takes no context, to its own time limit.
func (e endpoint) dialWebsocket(ctx context.Context, config *tls.Config) (net.Conn, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	dialled := make(chan outcome)
	go func() {
		conn, err := paho.NewWebsocket(e.url.String(), config, connectTimeout, nil, nil)
		select {
		case dialled <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case result := <-dialled:
		return result.conn, result.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
