package mqtt

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestAnEventTooLargeForTheBrokerGoesWithoutItsDetails(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t, "max_packet_size 2000")
	events := broker.Subscribe("edgeclaw/shed/event/+")
	shed := online(t, Options{Broker: broker.URL()})
	large := []byte(`{"id":7,"event":"door","details":{"a":"` + strings.Repeat("x", 3000) + `"},"by":{"origin":"cli"}}`)
	testenv.Eventually(t, "the event to get through", func() bool { return shed.Event(t.Context(), "door", large) == nil })
	expect(t, events, "edgeclaw/shed/event/door", `{"by":{"origin":"cli"},"details":{"clipped":true},"event":"door","id":7}`)

	fits := `{"details":{"a":"` + strings.Repeat("x", 1500) + `"}}`
	must(t, shed.Event(t.Context(), "door", []byte(fits)))
	expect(t, events, "edgeclaw/shed/event/door", fits)
}
