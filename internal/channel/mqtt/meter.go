package mqtt

import (
	"net"
	"sync/atomic"
)

// meter counts the bytes of every connection to the broker, failed ones included.
type meter struct{ sent, received atomic.Int64 }

type metered struct {
	net.Conn
	meter *meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.meter.received.Add(int64(n))
	return n, err
}

func (m metered) Write(p []byte) (int, error) {
	n, err := m.Conn.Write(p)
	m.meter.sent.Add(int64(n))
	return n, err
}

// Traffic is the bytes that the channel has given to TCP and got from it. Over
// a WebSocket it is MQTT's bytes alone.
func (c *Channel) Traffic() (sent, received int64) {
	return c.endpoint.meter.sent.Load(), c.endpoint.meter.received.Load()
}
