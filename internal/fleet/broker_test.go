package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/internal/testenv/nats"
)

func TestSweepTheShippedBrokersDropNoStatusOfALargeFleet(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it moves tens of megabytes: make sweep")
	}
	t.Run("Mosquitto", func(t *testing.T) {
		site := mosquitto.StartSite(t, "shed")
		checkEveryStatusArrives(t, site.URL(), site.CAFile)
	})
	t.Run("NATS", func(t *testing.T) {
		cluster := nats.Start(t, "shed")
		checkEveryStatusArrives(t, "tls://"+cluster.Nodes[0].Address, cluster.CAFile)
	})
}

func checkEveryStatusArrives(t *testing.T, url, caFile string) {
	// Padded, so that loopback's large socket buffers cannot hold them all.
	const devices, padding = 10_000, 2000
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(testenv.Read(t, caFile))
	writer := paho.NewClient(paho.NewClientOptions().AddBroker(url).SetTLSConfig(&tls.Config{RootCAs: authorities}).
		SetUsername("op2").SetPassword(testenv.Password("op2")).SetAutoReconnect(false))
	await := func(token paho.Token) {
		if !token.WaitTimeout(testenv.Patience) || token.Error() != nil {
			t.Fatalf("the broker did not acknowledge: %v", token.Error())
		}
	}
	await(writer.Connect())
	defer writer.Disconnect(0)
	status := `{"online":false,"note":"` + strings.Repeat("x", padding) + `"}`
	for i := 1; i < devices; i++ {
		writer.Publish(fmt.Sprintf("edgeclaw/d%d/status", i), 0, true, status)
	}
	await(writer.Publish("edgeclaw/last/status", 1, true, status))

	conn, err := remote.Open(t.Context(), remote.Options{Login: mqtt.Login{Broker: url, CAFile: caFile, Username: "op", Password: testenv.Password("op")}})
	testenv.Must(t, err)
	defer conn.Close()
	if statuses, err := (Broker{conn}).Statuses(t.Context()); len(statuses) != devices {
		t.Errorf("got %d statuses of %d: %v", len(statuses), devices, err)
	}
}
