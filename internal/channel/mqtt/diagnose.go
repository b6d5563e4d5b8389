package mqtt

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/edgeclaw/edgeclaw/tools"
)

// diagnose gives a failure to connect its likely fix.
func (e endpoint) diagnose(err error) *tools.Error {
	problem := tools.AsError(err)
	if problem.Hint == "" {
		problem.Hint = e.likelyFix(err)
	}
	return problem
}

func (e endpoint) likelyFix(err error) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return "check username and password under [mqtt]"
	case errors.Is(err, packets.ErrorRefusedIDRejected):
		return "let the broker accept the client id edgeclaw-<device>"
	case errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return "let the broker accept MQTT 3.1.1"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "start the broker, or correct broker under [mqtt]; Mosquitto serves other hosts only with a listener line"
	case is[*net.DNSError](err):
		return "check the network, and the host name in broker under [mqtt]"
	case is[x509.UnknownAuthorityError](err):
		return "set ca_file under [mqtt] to the certificate that signed the broker's"
	case is[x509.HostnameError](err):
		return "in broker under [mqtt], use a name that the certificate lists as a subjectAltName"
	case isInvalid && invalid.Reason == x509.Expired:
		return "check this host's clock; if it is right, renew the broker's certificate"
	case is[*tls.CertificateVerificationError](err):
		return "check the broker's certificate, and ca_file under [mqtt]"
	case isNetwork && network.Op == "remote error": // a TLS alert
		return "the broker may want a client certificate that it trusts: check cert_file and key_file under [mqtt]"
	case isNetwork && network.Op == "dial":
		return "check the network, and that no firewall blocks the broker's port"
	}
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if hungUp && e.secure {
		return "check that this port speaks TLS, and whether the broker wants cert_file and key_file under [mqtt]; its log says more"
	}
	return "check that the scheme in broker under [mqtt] (tcp, tls, ws or wss) is what this port speaks; the broker's log says more"
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
