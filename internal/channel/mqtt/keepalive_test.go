package mqtt

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowLineIsKeptAndASilentOneGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device, broker := net.Pipe()
		heard := make(chan []byte)
		go func() {
			pings, _ := io.ReadAll(broker)
			heard <- pings
		}()
		go func() {
			for range 9 {
				time.Sleep(20 * time.Second)
				_, _ = broker.Write([]byte{0})
			}
		}()
		start := time.Now()
		got, err := io.ReadAll(keepAlive(device, time.Minute))
		if want := 180*time.Second + 90*time.Second; len(got) != 9 || !errors.Is(err, errSilent) || time.Since(start) != want {
			t.Errorf("got %d bytes and %v after %v, want 9 and silence after %v", len(got), err, time.Since(start), want)
		}
		device.Close()
		if pings := <-heard; string(pings) != "\xc0\x00\xc0\x00\xc0\x00" {
			t.Errorf("the broker heard %x, want a ping each minute", pings)
		}
	})
}
