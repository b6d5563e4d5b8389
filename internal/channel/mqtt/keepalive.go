package mqtt

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const errSilent = linkError("the broker fell silent")

// keptAlive judges a connection by whether bytes arrive, not by whether a ping
// is answered. On a slow line the answer waits behind a large message; paho
// would hang up, and would meet the message again if it is retained.
type keptAlive struct {
	net.Conn
	interval time.Duration
	opened   time.Time
	wrote    atomic.Int64 // how long after opened
}

func keepAlive(conn net.Conn, interval time.Duration) *keptAlive {
	return &keptAlive{Conn: conn, interval: interval, opened: time.Now()}
}

func (k *keptAlive) Write(p []byte) (int, error) {
	k.wrote.Store(int64(time.Since(k.opened)))
	return k.Conn.Write(p)
}

func (k *keptAlive) Read(p []byte) (int, error) {
	// paho pings after one quiet interval, and the rest is for the answer.
	if err := k.SetReadDeadline(time.Now().Add(k.interval + min(k.interval, 30*time.Second))); err != nil {
		return 0, err
	}
	n, err := k.Conn.Read(p)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return n, errSilent
	}
	// paho sends no second ping while one is unanswered, but the broker wants
	// to hear from us. paho writes each packet whole, so this cannot split one.
	if err == nil && time.Since(k.opened)-time.Duration(k.wrote.Load()) >= k.interval {
		err = packets.NewControlPacket(packets.Pingreq).Write(k)
	}
	return n, err
}
