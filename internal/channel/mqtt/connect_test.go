package mqtt

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

const isOnline, isOffline = `{"online":true}`, `{"online":false,"groups":[]}`

// listen serves each connection to a loopback port, and returns the port's URL.
func listen(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return "tcp://" + listener.Addr().String()
}

// wire is one connection through a relay. Either end can be cut by itself.
type wire struct{ device, broker net.Conn }

func relay(t *testing.T, broker *mosquitto.Broker) (url string, wires <-chan wire) {
	made := make(chan wire, 16)
	return listen(t, func(device net.Conn) {
		upstream, err := net.Dial("tcp", broker.Address())
		if err != nil {
			return
		}
		defer upstream.Close()
		made <- wire{device, upstream}
		go io.Copy(upstream, device) //nolint:errcheck // it ends when an end is cut
		go io.Copy(device, upstream) //nolint:errcheck // likewise
		<-t.Context().Done()
	}), made
}

func TestTheStatusIsRetainedRefreshedAndOfflineAfterAStop(t *testing.T) {
	t.Parallel()
	var boards atomic.Int32
	broker, shed, replies := serving(t, Options{Status: func() map[string]any { return map[string]any{"boards": boards.Load()} }})
	status := broker.Subscribe(statusTopic)
	if !expect(t, status, statusTopic, `{"boards":0,"online":true}`).Retained {
		t.Error("the online status is not retained")
	}
	boards.Add(1)
	shed.RefreshStatus()
	expect(t, status, statusTopic, `{"boards":1,"online":true}`)

	broker.Publish(cmdTopic, []byte(`{"id":"slow","tool":"wait"}`))
	await(t, shed.waiting, "the call to begin")
	shed.stop()
	if got := replies.Next(); got.Topic != replyTopic+"slow" || !strings.Contains(string(got.Payload), `"cancelled"`) {
		t.Errorf("got %s %s, want the running call cancelled", got.Topic, got.Payload)
	}
	expect(t, status, statusTopic, isOffline)
	if !expect(t, broker.Subscribe(statusTopic), statusTopic, isOffline).Retained || shed.Connected() {
		t.Error("the device is not offline for good")
	}
	broker.Publish(statusTopic, []byte("no will before this"))
	expect(t, status, statusTopic, "no will before this")
}

func TestTheLastWillSaysOfflineAndADeadLineIsReplaced(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	url, wires := relay(t, broker)
	online(t, Options{Broker: url})
	status := broker.Subscribe(statusTopic)
	expect(t, status, statusTopic, isOnline)

	line := await(t, wires, "the first connection")
	line.broker.Close()
	expect(t, status, statusTopic, isOffline)
	if !expect(t, broker.Subscribe(statusTopic), statusTopic, isOffline).Retained {
		t.Error("the will is not retained")
	}
	line.device.Close()
	expect(t, status, statusTopic, isOnline)

	// Now only the device notices, and the old connection's will must not have the last word.
	await(t, wires, "the second connection").device.Close()
	for string(status.Next().Payload) != isOnline {
		t.Log("the broker sent the old will")
	}
	ping(t, broker.Client, broker.Subscribe(replyTopic+"#"))
	expect(t, broker.Subscribe(statusTopic), statusTopic, isOnline)
}

func TestAReplyOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	url, wires := relay(t, broker)
	shed, replies := online(t, Options{Broker: url}), broker.Subscribe(replyTopic+"#")
	broker.Publish(cmdTopic, []byte(`{"id":"slow","tool":"wait"}`))
	await(t, shed.waiting, "the call to begin")
	// Two round trips, so that the broker has the acknowledgement and does not send it again.
	must(t, shed.Deliver(t.Context(), "soil", nil))
	must(t, shed.Deliver(t.Context(), "soil", nil))

	await(t, wires, "the connection").device.Close()
	close(shed.release)
	expect(t, replies, replyTopic+"slow", `{"id":"slow","ok":true,"result":{}}`)
	if ping(t, broker.Client, replies); shed.calls.Load() != 2 {
		t.Errorf("%d calls were made, want 2", shed.calls.Load())
	}
}

func TestABrokerThatIsDownAtStartIsFoundLater(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	broker.Stop()
	shed := launch(t, Options{Broker: broker.URL()})
	shed.logged("start the broker")
	expectError(t, shed.Deliver(t.Context(), "soil", nil), tools.Unavailable, "not connected")
	if shed.Connected() {
		t.Error("connected to a stopped broker")
	}
	broker.Restart()
	await(t, shed.Ready(), "the connection")
	ping(t, broker.Client, broker.Subscribe(replyTopic+"#"))
}

func TestARestartedBrokerGetsTheSubscriptionsAndStatusAgain(t *testing.T) {
	t.Parallel()
	broker, _, replies := serving(t, Options{Groups: []string{"farm"}})
	replies.Close()
	broker.Kill()
	broker.Restart()
	expect(t, broker.Subscribe(statusTopic), statusTopic, isOnline)
	replies = broker.Subscribe(replyTopic + "#")
	ping(t, broker.Client, replies)
	broker.Publish("edgeclaw/@farm/cmd", []byte(`{"id":"g","tool":"echo"}`))
	expect(t, replies, replyTopic+"g", `{"id":"g","ok":true,"result":{}}`)
}

func TestAStopDoesNotWaitForABrokerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	accepted := make(chan struct{}, 1)
	shed := launch(t, Options{Broker: listen(t, func(net.Conn) { accepted <- struct{}{}; <-t.Context().Done() })})
	await(t, accepted, "the attempt to connect")
	if shed.stop(); shed.log.String() != "" {
		t.Errorf("the attempt was left to fail: %s", &shed.log)
	}
}

// awkward is a broker that does what Mosquitto cannot be set to do. It refuses
// the subscription to one topic, leaves out/ignored unacknowledged, and hangs
// up on out/dropped.
func awkward(t *testing.T, refused string) string {
	return listen(t, func(conn net.Conn) {
		for packet, err := packets.ReadPacket(conn); err == nil; packet, err = packets.ReadPacket(conn) {
			switch packet := packet.(type) {
			case *packets.ConnectPacket:
				_ = packets.NewControlPacket(packets.Connack).Write(conn)
			case *packets.SubscribePacket:
				ack := &packets.SubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Suback}, MessageID: packet.MessageID}
				for _, topic := range packet.Topics {
					ack.ReturnCodes = append(ack.ReturnCodes, map[bool]byte{true: subscriptionRefused, false: 1}[topic == refused])
				}
				_ = ack.Write(conn)
			case *packets.PublishPacket:
				if strings.HasSuffix(packet.TopicName, "/dropped") {
					return
				}
				if !strings.HasSuffix(packet.TopicName, "/ignored") {
					_ = (&packets.PubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Puback}, MessageID: packet.MessageID}).Write(conn)
				}
			}
		}
	})
}

func TestOnlyAnAcknowledgedDeliverySucceeds(t *testing.T) {
	t.Parallel()
	shed := online(t, Options{Broker: awkward(t, "")})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := shed.Deliver(ctx, "ignored", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the caller's deadline", err)
	}
	must(t, shed.Deliver(t.Context(), "soil", nil))
	expectError(t, shed.Deliver(t.Context(), "dropped", nil), tools.Unavailable, "did not acknowledge")
}

func TestOnlyARefusalOfItsOwnTopicKeepsADeviceOffline(t *testing.T) {
	t.Parallel()
	deaf := launch(t, Options{Broker: awkward(t, cmdTopic)})
	if deaf.logged("refused the subscription to " + cmdTopic); deaf.Connected() {
		t.Error("a device that can hear no command counts as connected")
	}
	member := online(t, Options{Broker: awkward(t, "edgeclaw/@farm/cmd"), Groups: []string{"farm"}})
	member.logged("refused the subscription to edgeclaw/@farm/cmd")
}

func TestALongOutageIsPacedAndLoggedOnce(t *testing.T) {
	var log logBook
	trouble := outage{logger: slog.New(slog.NewTextHandler(&log, nil))}
	for attempt := range 1000 {
		longest := min(firstRetry<<min(attempt, 10), slowestRetry)
		wait := trouble.failed(tools.Errorf(tools.Failed, "attempt %d", attempt).WithHint("start it"))
		if wait < longest/2 || wait > longest {
			t.Fatalf("wait %d is %v, want %v to %v", attempt, wait, longest/2, longest)
		}
	}
	if trouble.connected(); strings.Count(log.String(), "\n") != 2 {
		t.Errorf("want one line for the outage and one for its end:\n%s", &log)
	}
	if wait := trouble.dropped(io.EOF, steady); wait > firstRetry {
		t.Errorf("waits %v after a steady connection", wait)
	}
	for range 1000 {
		trouble.connected()
		trouble.dropped(io.EOF, time.Second)
	}
	if text := log.String(); strings.Count(text, "\n") > 6 || !strings.Contains(text, "same device name") {
		t.Errorf("want a few lines that suspect a twin:\n%s", text)
	}
}
