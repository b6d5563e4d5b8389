package mosquitto

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Client runs mosquitto_pub and mosquitto_sub against one broker, at QoS 1.
type Client struct {
	t          testing.TB
	host, port string
	flags      []string
}

// ClientFor returns a client of any broker, given as tcp://HOST:PORT.
func ClientFor(t testing.TB, brokerURL string) Client {
	t.Helper()
	address, err := url.Parse(brokerURL)
	check(t, err)
	return Client{t: t, host: address.Hostname(), port: address.Port()}
}

// With returns a client that adds flags to each command, such as "-u", "op" or "-r".
func (c Client) With(flags ...string) Client {
	c.flags = slices.Concat(c.flags, flags)
	return c
}

func (c Client) commandLine(program, topic string, more ...string) []string {
	c.t.Helper()
	path := testenv.Program(c.t, program, "mosquitto-clients")
	return slices.Concat([]string{path, "-h", c.host, "-p", c.port, "-q", "1", "-t", topic}, c.flags, more)
}

// Publish returns once the broker has acknowledged the message.
func (c Client) Publish(topic string, payload []byte) {
	c.t.Helper()
	check(c.t, c.TryPublish(topic, payload))
}

// TryPublish is Publish for a message that the broker may refuse.
func (c Client) TryPublish(topic string, payload []byte) error {
	c.t.Helper()
	line := c.commandLine("mosquitto_pub", topic)
	if len(payload) == 0 {
		line = append(line, "-n")
	} else if !slices.Contains(c.flags, "-l") { // which sends a message for each line
		line = append(line, "-s")
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Stdin = bytes.NewReader(payload)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("mosquitto_pub to %s: %w: %s", topic, err, output)
	}
	return nil
}

// Message is what mosquitto_sub received.
type Message struct {
	Topic    string
	Payload  []byte
	QoS      int
	Retained bool
}

// Subscription is a running mosquitto_sub. After a broker's restart it comes
// back at a time of its own, so subscribe anew.
type Subscription struct {
	t        testing.TB
	filter   string
	messages chan Message
	stop     func()
	stderr   bytes.Buffer // read it only after stop
}

// Subscribe returns once the broker has answered the subscription.
func (c Client) Subscribe(filter string) *Subscription {
	c.t.Helper()
	s, subscribed := c.subscribe(filter)
	if !subscribed {
		s.fail("could not subscribe")
	}
	return s
}

// Vanish subscribes and then goes with no goodbye, so that the broker sends its last will.
func (c Client) Vanish(filter string) error {
	c.t.Helper()
	s, subscribed := c.subscribe(filter)
	if s.Close(); !subscribed {
		return fmt.Errorf("mosquitto_sub on %s: %s", filter, &s.stderr)
	}
	return nil
}

func (c Client) subscribe(filter string) (_ *Subscription, ok bool) {
	c.t.Helper()
	// Only the debug output tells of the SUBACK, and only stdbuf gets it through a pipe in time.
	line := c.commandLine("mosquitto_sub", filter, "-d", "-F", "message %q %r x%x %t")
	ctx, cancel := context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, testenv.Program(c.t, "stdbuf", "coreutils"), append([]string{"-oL"}, line...)...)
	s := &Subscription{t: c.t, filter: filter, messages: make(chan Message, 4096)}
	subscribed, exited := make(chan struct{}), make(chan struct{})
	s.stop = func() { cancel(); <-exited }
	command.Stderr = &s.stderr
	stdout, err := command.StdoutPipe()
	check(c.t, err)
	check(c.t, command.Start())
	c.t.Cleanup(s.Close)
	go func() {
		defer close(exited)
		defer close(s.messages)
		s.read(ctx, bufio.NewReader(stdout), sync.OnceFunc(func() { close(subscribed) }))
		_ = command.Wait() // it ends by being killed, or stderr says why
	}()
	select {
	case <-subscribed:
		return s, true
	case <-exited:
	case <-time.After(patience):
	}
	return s, false
}

func (s *Subscription) read(ctx context.Context, output *bufio.Reader, subscribed func()) {
	for {
		line, err := output.ReadString('\n')
		if err != nil {
			return
		}
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 5); fields[0] {
		case "Subscribed":
			subscribed()
		case "message":
			payload, _ := hex.DecodeString(fields[3][1:])
			select {
			case s.messages <- Message{fields[4], payload, int(fields[1][0] - '0'), fields[2] == "1"}:
			case <-ctx.Done():
			}
		}
	}
}

// Next waits for the next message, and fails the test if none comes.
func (s *Subscription) Next() Message {
	s.t.Helper()
	select {
	case message, open := <-s.messages:
		if open {
			return message
		}
		s.fail("ended")
	case <-time.After(patience):
		s.fail("got no message")
	}
	return Message{}
}

// NextOn waits for a message on one topic, and discards those before it.
func (s *Subscription) NextOn(topic string) Message {
	s.t.Helper()
	return s.Until("on "+topic, func(m Message) bool { return m.Topic == topic })
}

// Until waits for a message that is wanted. Others do not make it wait for longer.
func (s *Subscription) Until(what string, wanted func(Message) bool) Message {
	s.t.Helper()
	for began := time.Now(); time.Since(began) < patience; {
		if message := s.Next(); wanted(message) {
			return message
		}
	}
	s.fail("got no message " + what)
	return Message{}
}

// Close kills mosquitto_sub. The end of the test does so too.
func (s *Subscription) Close() { s.stop() }

func (s *Subscription) fail(what string) {
	s.t.Helper()
	s.stop()
	s.t.Fatalf("mosquitto_sub on %s %s. %s", s.filter, what, &s.stderr)
}
