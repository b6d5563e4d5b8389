package mosquitto

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Site is a Mosquitto that runs the files in packaging/brokers.
type Site struct {
	*Broker
	CAFile string
}

// StartSite changes only the files' port and paths. It has the operators op and op2,
// and a login for each device, in the group farm, with [testenv.Password].
func StartSite(t testing.TB, devices ...string) Site {
	t.Helper()
	folder := t.TempDir()
	var logins strings.Builder
	for _, user := range append([]string{"op", "op2"}, devices...) {
		logins.WriteString(user + ":" + testenv.Password(user) + "\n")
	}
	testenv.Run(t, folder, testenv.Program(t, "mosquitto_passwd", "mosquitto"), "-U", testenv.Write(t, folder, "passwords", logins.String()))
	acl := testenv.RepeatEntry(t, testenv.BrokerFile(t, "mosquitto.acl"), "user op", "\n\n", "op", "op", "op2")
	testenv.Write(t, folder, "mosquitto.acl", testenv.RepeatEntry(t, acl, "user shed", "/cmd\n", "shed", devices...))
	caFile := testenv.Certificate(t, folder)
	return Site{CAFile: caFile, Broker: start(t, func(port string) string {
		return testenv.BrokerFile(t, "mosquitto.conf", "listener 8883", "listener "+port+" 127.0.0.1",
			"/etc/mosquitto/certs", folder, "/etc/mosquitto", folder, "/var/lib/mosquitto", folder)
	})}
}

// URL is the broker's address, as tls://127.0.0.1:PORT.
func (s Site) URL() string { return "tls://" + s.Address() }

// As is a client with a user's login. Each login can have one connection.
func (s Site) As(user string) Client { return s.LoggedIn(user, s.CAFile) }

// LoggedIn is a client of a broker that runs the shipped files.
func (c Client) LoggedIn(user, caFile string) Client {
	return c.With("--cafile", caFile, "-u", user, "-P", testenv.Password(user))
}
