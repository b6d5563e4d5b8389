package mqtt

import (
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestExamineTellsLoginFromTLS(t *testing.T) {
	t.Parallel()
	ca := issue(t, "authority", nil)
	server := issue(t, "broker", ca)
	good, old := tlsBroker(t, ca, server, withPassword(t)...), tlsBroker(t, ca, issue(t, "broker", ca, expired))
	for _, c := range []struct{ broker, caFile, password, fix string }{
		{"tls://" + good.Address(), ca.certFile, "s3cret", ""},
		{"tls://" + good.Address(), ca.certFile, "guess", "username and password"},
		{"tls://" + good.Address(), issue(t, "stranger", nil).certFile, "s3cret", "set ca_file"},
		{"tls://" + old.Address(), ca.certFile, "s3cret", "renew"},
		{good.URL(), "", "s3cret", "scheme"},
	} {
		channel, err := New(Options{Device: "shed", Broker: c.broker, CAFile: c.caFile, Username: "shed", Password: c.password, SendOnly: true})
		must(t, err)
		seen, err := channel.Examine(t.Context(), true)
		if c.fix == "" && (err != nil || !seen.RepliesArrive || seen.Expires.Sub(server.certificate.NotAfter).Abs() > time.Second) ||
			c.fix != "" && (err == nil || !strings.Contains(tools.AsError(err).Hint, c.fix)) {
			t.Errorf("%+v: %+v, %#v", c, seen, err)
		}
	}
}

func TestExamineKeepsWaitingCommandsWhereTheUsernameIsTheID(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t, "use_username_as_clientid true")
	device := broker.With("-u", "shed", "-i", "shed", "-c")
	device.Subscribe("edgeclaw/shed/cmd").Close()
	broker.With("-u", "operator").Publish("edgeclaw/shed/cmd", []byte("waiting"))
	channel, err := New(Options{Device: "shed", Broker: broker.URL(), Username: "shed", SendOnly: true})
	must(t, err)
	_, err = channel.Examine(t.Context(), true)
	must(t, err)
	if got := device.Subscribe("edgeclaw/shed/cmd").Next(); string(got.Payload) != "waiting" {
		t.Errorf("got %q", got.Payload)
	}
}
