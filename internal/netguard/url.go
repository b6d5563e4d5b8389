package netguard

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Unreachable is the code of a failure that may pass, so is worth another try.
const Unreachable tools.Code = "unreachable"

const maxURL = 8 << 10

// Parse reads an http or https URL. Its errors quote no part of the text.
func Parse(text string) (*url.URL, error) {
	if len(text) > maxURL {
		return nil, badURL("is longer than the limit of " + strconv.Itoa(maxURL) + " bytes")
	}
	parsed, err := url.Parse(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return nil, badURL("is not well formed")
	}
	if err := check(parsed); err != nil {
		return nil, err
	}
	return parsed, nil
}

func check(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" {
		return badURL("does not start with http:// or https://")
	}
	if u.Hostname() == "" {
		return badURL("has no host")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return badURL("has a port outside 1 to 65535")
	}
	return nil
}

// withQueryEscaped encodes what a browser would. net/http sends a query as it was
// written, and a space in it breaks the request.
func withQueryEscaped(u *url.URL) *url.URL {
	var query []byte
	for _, b := range []byte(u.RawQuery) {
		if b == ' ' || b > '~' || b == '"' || b == '<' || b == '>' {
			query = fmt.Appendf(query, "%%%02X", b)
		} else {
			query = append(query, b)
		}
	}
	escaped := *u
	escaped.RawQuery = string(query)
	return &escaped
}

func badURL(fault string) error {
	return tools.Errorf(tools.InvalidArgs, "the URL %s", fault).
		WithHint("write it as https://host/path, with any / ? # or %% in a password percent-encoded")
}

// Redact is a URL as it may be shown: with no login, query or fragment.
func Redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// Explain turns a client's error, or one from reading a body, into one that may
// be shown. It keeps only the text of kinds that cannot quote a URL or a server.
func Explain(err error) *tools.Error {
	if ours, ok := errors.AsType[*tools.Error](err); ok {
		return ours
	}
	if errors.Is(err, context.Canceled) {
		return tools.Errorf(tools.Cancelled, "the request was cancelled")
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return tools.Errorf(tools.Failed, "the server's certificate is not trusted: %v", untrusted.Err).
			WithHint("check this host's clock, and that ca-certificates is installed")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return tools.Errorf(tools.Failed, "the server does not speak TLS on this port").WithHint("check the port, or use http://")
	}
	cause := "the server's answer is not valid HTTP"
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return tools.Errorf(tools.NotFound, "there is no host named %s", lookup.Name).WithHint("check the URL's spelling")
		}
		cause = "cannot look up " + lookup.Name + ": " + lookup.Err
	} else if failed, ok := errors.AsType[*net.OpError](err); ok {
		cause = failed.Error()
	} else if late, ok := errors.AsType[net.Error](err); ok && late.Timeout() {
		cause = "the server did not answer in time"
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "the connection ended early"
	}
	return tools.Errorf(Unreachable, "%s", cause).WithHint("check the URL and this host's network, and try again")
}
