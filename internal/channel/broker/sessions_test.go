package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/broker"
)

func TestAClientThatWasAwayGetsItsMessagesInOrder(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{})
	phone := b.With("-c", "-i", "phone")
	phone.Subscribe("a").Close()
	var burst []byte
	for i := range 300 {
		burst = fmt.Appendf(burst, "<%d>\n", i)
	}
	b.With("-l").Publish("a", burst)
	messages := phone.Subscribe("a")
	for i := range 300 {
		expect(t, messages, fmt.Sprintf("<%d>", i))
	}
}

func TestACommandSentBeforeTheDaemonHasSubscribedIsNotLost(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Options{AwaitDaemon: true})
	sent := make(chan error)
	go func() { sent <- b.TryPublish("edgeclaw/shed/cmd", []byte(`{"id":"early","tool":"x"}`)) }()
	select {
	case <-sent:
		t.Fatal("the broker took a command that nobody could receive")
	case <-time.After(200 * time.Millisecond): // long enough for it to have been taken, as a rule
	}
	b.daemon(t, 0)
	must(t, <-sent)
	if id := <-b.taken; id != "early" {
		t.Errorf("the daemon got %q", id)
	}
}
