package fleetbench

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// witness counts messages, as a second operator who subscribes to everything.
type witness struct {
	line     *mqtt.Line
	messages atomic.Int64
}

func watch(t testing.TB, b broker, url string, devices int) *witness {
	operator, err := mqtt.NewOperator(mqtt.Login{Broker: url, CAFile: b.caFile, Username: "op2", Password: testenv.Password("op2")})
	testenv.Must(t, err)
	w := &witness{}
	w.line, err = operator.Connect(t.Context(), func(m mqtt.Message) {
		switch {
		case m.Retained:
		case strings.HasPrefix(m.Topic, "edgeclaw/@"): // every device gets a copy
			w.messages.Add(int64(devices))
		default:
			w.messages.Add(1)
		}
	})
	testenv.Must(t, err)
	t.Cleanup(w.line.Close)
	testenv.Must(t, w.line.Subscribe([]string{"edgeclaw/#"}))
	return w
}

// meter tells what each step has cost a device, on average. The bytes are the daemons' own counts.
type meter struct {
	*farm
	witness *witness
	before  []link
	began   time.Time
}

// step ends one step and begins the next.
func (m *meter) step(name string) {
	took, now := time.Since(m.began), m.links()
	var sum link
	for i, l := range now {
		sum.Sent += l.Sent - m.before[i].Sent
		sum.Received += l.Received - m.before[i].Received
		sum.Connections += l.Connections - m.before[i].Connections
	}
	each := func(total int) float64 { return float64(total) / float64(len(now)) }
	messages := fmt.Sprintf("%.1f", each(int(m.witness.messages.Swap(0))))
	if m.witness.line.Alive().Err() != nil {
		messages = "over " + messages // the broker hung up on the witness
	}
	m.t.Logf("%-10s %4.0f s, %3d connections; per device %s messages, %.0f bytes sent, %.0f received",
		name, took.Seconds(), sum.Connections, messages, each(sum.Sent), each(sum.Received))
	m.before, m.began = now, time.Now()
}

// idle leaves the fleet alone for a while, and notes what that takes of the broker.
func (m *meter) idle(duration time.Duration, emptyKiB int) {
	busy := m.broker.busy(m.t)
	time.Sleep(duration)
	busy, memory := m.broker.busy(m.t)-busy, m.broker.memory(m.t)
	before := m.before
	m.step("idle")
	var hours, bytes float64
	for i, l := range m.before {
		hours += l.asked.Sub(before[i].asked).Hours()
		bytes += float64(l.Sent + l.Received - before[i].Sent - before[i].Received)
	}
	m.t.Logf("at that rate, an idle hour is %.0f bytes a device, both ways together", bytes/hours)
	m.t.Logf("the broker, all nodes together: %d KiB empty, %d KiB with the fleet idle, so %d KiB a device; %.1f%% of a core",
		emptyKiB, memory, (memory-emptyKiB)/len(m.devices), 100*busy.Seconds()/duration.Seconds())
}
