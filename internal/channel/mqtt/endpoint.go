package mqtt

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxPEM is several times a bundle of every public authority.
const maxPEM = 1 << 20

// maxNodes is more than a cluster needs a client to know.
const maxNodes = 16

// endpoint is where the broker is, and how to reach it. Copies share their turn and their meter.
type endpoint struct {
	nodes                     []node // of one broker, in the config's order
	secure                    bool
	caFile, certFile, keyFile string
	rota                      *rota
	meter                     *meter
}

// node is one address of the broker.
type node struct {
	url               *url.URL // always with a port
	secure, websocket bool
}

const urlForms = "write it as tcp://HOST:1883, tls://HOST:8883, ws://HOST/PATH or wss://HOST/PATH"

func newEndpoint(options Options) (endpoint, error) {
	nodes, err := parseNodes(options.Broker)
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{
		nodes: nodes, secure: nodes[0].secure, caFile: options.CAFile, certFile: options.CertFile, keyFile: options.KeyFile,
		rota: newRota(len(nodes)), meter: &meter{},
	}
	if !e.secure && e.caFile+e.certFile+e.keyFile != "" {
		return endpoint{}, badSetting("has TLS files, but %s is not encrypted", e).WithHint("start broker with tls:// or wss://")
	}
	_, err = e.tlsConfig()
	return e, err
}

// parseNodes reads one URL, or several with commas between them.
func parseNodes(setting string) (nodes []node, err error) {
	texts := strings.FieldsFunc(setting, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	switch {
	case len(texts) == 0:
		return nil, badSetting("broker %s is not a URL with a host", names.Quote(setting)).WithHint(urlForms)
	case len(texts) > maxNodes:
		return nil, badSetting("broker has %d URLs", len(texts)).WithHint("name %d of the cluster's nodes at most", maxNodes)
	case len(texts) > 1 && slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(text, "://") }):
		// Or the tail of a token with a comma in it would be dialled as a host.
		return nil, badSetting("broker has several parts, and one has no scheme").
			WithHint(`write each URL whole, as in "tls://a:8883, tls://b:8883", and a comma within one as %%2C`)
	}
	for _, text := range texts {
		n, err := parseNode(text)
		if err != nil {
			return nil, err
		}
		if len(nodes) > 0 && n.secure != nodes[0].secure {
			return nil, badSetting("broker mixes %s with %s, so a fail-over could send the login unencrypted", nodes[0], n).
				WithHint("start every URL with tls:// or wss://")
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func parseNode(text string) (node, error) {
	whole := text
	if !strings.Contains(text, "://") {
		whole = "tcp://" + text
	}
	address, err := url.Parse(whole)
	if strings.Contains(text, "@") && (err != nil || address.User != nil) {
		// Not quoted, or the password would reach the log.
		return node{}, badSetting("broker has a login in its URL").WithHint("move it to username and password")
	}
	if err != nil || address.Hostname() == "" {
		return node{}, badSetting("broker %s is not a URL with a host", names.Quote(text)).WithHint(urlForms)
	}
	n := node{url: address}
	var port string
	switch address.Scheme {
	case "tcp", "mqtt":
		port = "1883"
	case "tls", "ssl", "mqtts":
		port, n.secure = "8883", true
	case "ws":
		port, n.websocket = "80", true
	case "wss":
		port, n.websocket, n.secure = "443", true, true
	default:
		return node{}, badSetting("broker has the unknown scheme %s", names.Quote(address.Scheme)).WithHint(urlForms)
	}
	port = cmp.Or(address.Port(), port)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return node{}, badSetting("broker has the port %s", port).WithHint("use 1 to 65535")
	}
	address.Host = net.JoinHostPort(address.Hostname(), port)
	return n, nil
}

// String leaves out the query, where some services want a token.
func (n node) String() string {
	return (&url.URL{Scheme: n.url.Scheme, Host: n.url.Host, Path: n.url.Path}).String()
}

func (n node) onThisHost() bool {
	address, _ := netip.ParseAddr(n.url.Hostname())
	return address.IsLoopback() || strings.EqualFold(n.url.Hostname(), "localhost")
}

// current is the node that answered last or, before any has, the first to be tried.
func (e endpoint) current() node { return e.nodes[e.rota.current()] }

func (e endpoint) hosts() string {
	hosts := make([]string, len(e.nodes))
	for i, n := range e.nodes {
		hosts[i] = n.url.Host
	}
	return strings.Join(hosts, ", ")
}

// Hosts lists the hosts and ports in a broker setting, with no login, path or query.
func Hosts(setting string) string {
	nodes, _ := parseNodes(setting) // a bad setting has none
	return endpoint{nodes: nodes}.hosts()
}

// String names one node, so it is a URL.
func (e endpoint) String() string { return e.current().String() }

func (e endpoint) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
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
