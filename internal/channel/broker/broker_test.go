package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/broker"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// stuck is how long a test waits for something that should happen at once.
const stuck = time.Minute

type running struct {
	*broker.Broker
	mosquitto.Client
	log   *bytes.Buffer
	taken chan string // the ids of the daemon's commands
}

func start(t *testing.T, options broker.Options) running {
	t.Helper()
	log := new(bytes.Buffer)
	options.Listen, options.Logger = "127.0.0.1:0", slog.New(slog.NewTextHandler(log, nil))
	b, err := broker.Start(options)
	must(t, err)
	t.Cleanup(b.Close)
	return running{b, mosquitto.ClientFor(t, b.URL()), log, make(chan string, 16)}
}

func (r running) address() string { return strings.TrimPrefix(r.URL(), "tcp://") }

// finalLog closes the broker, so that nothing more is written.
func (r running) finalLog() string {
	r.Close()
	return r.log.String()
}

// daemon connects the device "shed", for which every call succeeds.
func (r running) daemon(t *testing.T, maxMessage int) (stop func()) {
	t.Helper()
	user, password := r.Login()
	var channel *mqtt.Channel
	channel, err := mqtt.New(mqtt.Options{
		Device: "shed", Broker: r.URL(), Username: user, Password: password, MaxMessage: maxMessage,
		Take: func(c mqtt.Command) {
			c.Safe()
			r.taken <- c.ID
			channel.Answer(c.ID, fmt.Appendf(nil, `{"id":%q,"ok":true}`, c.ID))
		},
	})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var run sync.WaitGroup
	run.Go(func() { channel.Run(ctx) })
	stop = func() { cancel(); run.Wait() }
	t.Cleanup(stop)
	select {
	case <-channel.Ready():
	case <-time.After(stuck):
		t.Fatal("the daemon did not connect")
	}
	return stop
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, from *mosquitto.Subscription, text string) mosquitto.Message {
	t.Helper()
	got := from.Next()
	if !bytes.Contains(got.Payload, []byte(text)) {
		t.Fatalf("got %s %.200s, want %s", got.Topic, got.Payload, text)
	}
	return got
}

func TestMosquittoClientsOfEveryVersionWork(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"mqttv31", "mqttv311", "mqttv5"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			client := start(t, broker.Options{}).With("-V", version)
			client.With("-r").Publish("a/kept", []byte("old"))
			messages := client.Subscribe("a/+")
			if got := expect(t, messages, "old"); !got.Retained || got.QoS != 1 {
				t.Errorf("got %+v, want it retained at QoS 1", got)
			}
			client.With("-r").Publish("a/kept", []byte("live"))
			if expect(t, messages, "live").Retained {
				t.Error("a live message is marked retained")
			}
			// Far more than the 20 at a time that an MQTT 5 client asks for.
			var burst []byte
			for i := range 500 {
				burst = fmt.Appendf(burst, "<%d>\n", i)
			}
			client.With("-l").Publish("a/burst", burst)
			for i := range 500 {
				expect(t, messages, fmt.Sprintf("<%d>", i))
			}

			client.With("--will-topic", "a/will", "--will-payload", "gone").Subscribe("b").Close()
			expect(t, messages, "gone")
		})
	}
}

func TestWithUsersOnlyTheirLoginsAreAdmitted(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{Users: map[string]string{"op": "s3cret", "guest": "other"}})
	own, _ := b.Login()
	messages := b.With("-u", "op", "-P", "s3cret").Subscribe("a")
	for _, login := range [][]string{
		nil, {"-u", "op"}, {"-u", "op", "-P", "mistyped"}, {"-u", "op", "-P", "other"}, {"-u", "OP", "-P", "s3cret"},
		{"-u", "ops", "-P", "3cret"}, {"-u", own}, {"-u", "op", "-P", "mistyped", "-V", "mqttv5"},
	} {
		if err := b.With(login...).TryPublish("a", []byte("refused")); err == nil {
			t.Errorf("%q was admitted", login)
		}
	}
	b.With("-u", "guest", "-P", "other").Publish("a", []byte("admitted"))
	expect(t, messages, "admitted")
	if log := b.finalLog(); strings.Count(log, "refused a login") != 1 || strings.Contains(log, "mistyped") {
		t.Errorf("want one warning, with no password: %s", log)
	}
}

func TestTheDaemonServesThroughItAndIsSeenToLeave(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{Users: map[string]string{"op": "s3cret"}})
	stop, op := b.daemon(t, 0), b.With("-u", "op", "-P", "s3cret")
	status, replies := op.Subscribe("edgeclaw/+/status"), op.Subscribe("edgeclaw/shed/reply/+")
	expect(t, status, `{"online":true}`)
	op.Publish("edgeclaw/shed/cmd", []byte(`{"id":"a1","tool":"any"}`))
	expect(t, replies, `{"id":"a1","ok":true}`)
	stop()
	b.Close()
	expect(t, status, `{"online":false,"groups":[]}`)
}

func TestTheDaemonNeverRunsARetainedCommand(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{})
	replies := b.Subscribe("edgeclaw/shed/reply/+")
	b.With("-r").Publish("edgeclaw/shed/cmd", []byte(`{"id":"old","tool":"any"}`))
	b.daemon(t, 0)
	b.With("-r").Publish("edgeclaw/shed/cmd", []byte(`{"id":"live","tool":"any"}`))
	b.Publish("edgeclaw/shed/cmd", []byte(`{"id":"new","tool":"any"}`))
	expect(t, replies, `"new"`)
}

func TestAnOversizedMessageIsAnsweredAndAHugeOneCutOff(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{MaxMessage: 1000})
	b.daemon(t, 1000)
	replies := b.Subscribe("edgeclaw/shed/reply/+")
	b.Publish("edgeclaw/shed/cmd", fmt.Appendf(nil, "%-100000s", `{"id":"big"}`))
	expect(t, replies, `{"id":"big","ok":false,"error":{"code":"too_large"`)
	if b.TryPublish("edgeclaw/shed/cmd", make([]byte, 50<<20)) == nil {
		t.Error("the broker took 50 MiB")
	}
	b.Publish("edgeclaw/shed/cmd", []byte(`{"id":"behind","tool":"any"}`))
	expect(t, replies, `{"id":"behind","ok":true}`)
	if log := b.finalLog(); !strings.Contains(log, "max_message_bytes") {
		t.Errorf("the log gives no fix: %s", log)
	}
}

func dial(t *testing.T, b running) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", b.address())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(stuck)))
	return conn
}

func expectHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := io.ReadAll(conn); len(got) > 0 || os.IsTimeout(err) {
		t.Errorf("got %q, %v; want to be hung up on", got, err)
	}
}

func TestWhatIsNotALoginIsDropped(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{})
	for _, opening := range []string{"GET / HTTP/1.1\r\n\r\n", "\x16\x03\x01\x02\x00", "\x10\xff\xff\x7f", "\x10\x02\x00\x04"} {
		conn := dial(t, b)
		_, err := io.WriteString(conn, opening)
		must(t, err)
		expectHangUp(t, conn)
	}
	b.Publish("a", nil)
	if log := b.finalLog(); !strings.Contains(log, "no TLS and no WebSocket") {
		t.Errorf("the log gives no fix: %s", log)
	}
}

func TestClientsAreLimitedAndCloseEndsThem(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{})
	first := dial(t, b)
	for range 127 {
		dial(t, b)
	}
	expectHangUp(t, dial(t, b))
	if log := b.finalLog(); !strings.Contains(log, "turned a client away") {
		t.Errorf("the log does not say why: %s", log)
	}
	expectHangUp(t, first)
}

func TestStartRefusesWithAFix(t *testing.T) {
	t.Parallel()
	for fix, options := range map[string]broker.Options{
		"[mqtt.users]":      {Listen: "0.0.0.0:0"},
		"another port":      {Listen: start(t, broker.Options{}).address()},
		`NAME = "PASSWORD"`: {Listen: "127.0.0.1:0", Users: map[string]string{"op": ""}},
	} {
		b, err := broker.Start(options)
		if err == nil {
			b.Close()
			t.Errorf("%+v started", options)
		} else if hint := tools.AsError(err).Hint; !strings.Contains(hint, fix) {
			t.Errorf("got %v (%s), want %s in the hint", err, hint, fix)
		}
	}
}
