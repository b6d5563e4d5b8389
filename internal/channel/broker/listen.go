package broker

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

func listen(setting string, hasUsers bool) (net.Listener, error) {
	address, err := listenAddress(setting, hasUsers)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener, nil
	}
	hint := "set listen under [mqtt] to an address of this host"
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		hint = "if a broker already runs there, set broker under [mqtt] in place of listen; otherwise choose another port"
	case errors.Is(err, syscall.EACCES):
		hint = "choose a port above 1023, such as 1883"
	}
	return nil, tools.Errorf(tools.Unavailable, "the MQTT broker cannot start: %v", err).WithHint("%s", hint)
}

// CheckListen returns what is wrong with [Options.Listen] in itself.
func CheckListen(setting string, hasUsers bool) error {
	_, err := listenAddress(setting, hasUsers)
	return err
}

// listenAddress keeps a broker with no passwords off the network.
func listenAddress(setting string, hasUsers bool) (string, error) {
	text := strings.ToLower(strings.TrimSpace(setting))
	text = strings.TrimPrefix(strings.TrimPrefix(text, "tcp://"), "mqtt://")
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, _ := net.SplitHostPort(text) // a failure leaves no port
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", tools.Errorf(tools.InvalidArgs, "[mqtt] listen %s is not an address with a port", names.Quote(setting)).
			WithHint(`write it as "127.0.0.1:1883"`)
	}
	if host == "localhost" || host == "" && !hasUsers {
		host = "127.0.0.1"
	}
	if ip, _ := netip.ParseAddr(host); !hasUsers && !ip.IsLoopback() {
		return "", tools.Errorf(tools.Denied, "[mqtt] listen %s would let anyone on the network send commands", names.Quote(setting)).
			WithHint(`add NAME = "PASSWORD" under [mqtt.users], or listen on "127.0.0.1:%s"`, port)
	}
	return net.JoinHostPort(host, port), nil
}
