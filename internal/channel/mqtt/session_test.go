package mqtt

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// taking is a device that leaves its commands to the test.
func taking(t *testing.T, options Options) (*device, <-chan Command) {
	taken := make(chan Command, 64)
	options.Take = func(c Command) { taken <- c }
	return online(t, options), taken
}

func send(operator mosquitto.Client, ids ...string) {
	for _, id := range ids {
		operator.Publish(cmdTopic, fmt.Appendf(nil, `{"id":%q,"tool":"echo"}`, id))
	}
}

func expectTaken(t *testing.T, taken <-chan Command, id string) Command {
	t.Helper()
	got := await(t, taken, "the command "+id)
	if got.ID != id {
		t.Fatalf("got the command %q, want %q", got.ID, id)
	}
	return got
}

func TestTheBrokerKeepsACommandUntilItAndAllBeforeItAreSafe(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	shed, taken := taking(t, Options{Broker: broker.URL()})
	send(broker.Client, "safe", "unsafe", "behind")
	expectTaken(t, taken, "safe").Safe()
	first := expectTaken(t, taken, "unsafe")
	expectTaken(t, taken, "behind").Safe()
	shed.stop()
	send(broker.Client, "while-off")

	_, taken = taking(t, Options{Broker: broker.URL()})
	if again := expectTaken(t, taken, "unsafe"); first.Redelivered || !again.Redelivered || again.Packet != first.Packet {
		t.Errorf("it came as %+v and then as %+v", first, again)
	}
	expectTaken(t, taken, "behind")
	expectTaken(t, taken, "while-off")
}

func TestSendingOnlyLeavesTheDevicesCommandsAndStatusAlone(t *testing.T) {
	t.Parallel()
	passwords := slices.Concat(read(t, mosquitto.PasswordFile(t, "shed", "one")), read(t, mosquitto.PasswordFile(t, "op", "two")))
	broker := mosquitto.Start(t, "password_file "+file(t, passwords), "use_username_as_clientid true")
	op, login := broker.With("-u", "op", "-P", "two"), Options{Broker: broker.URL(), Username: "shed", Password: "one"}
	online(t, login).stop()
	send(op, "a", "b")
	messages := op.Subscribe("edgeclaw/shed/#")
	expect(t, messages, statusTopic, isOffline)

	sendOnly := login
	sendOnly.SendOnly = true
	drain := online(t, sendOnly)
	must(t, drain.Reply(t.Context(), "", []byte("1")))
	expect(t, messages, replyTopic+"_", "1")
	if drain.stop(); drain.calls.Load() != 0 {
		t.Error("it took a command")
	}
	_, taken := taking(t, login)
	expect(t, messages, statusTopic, isOnline)
	expectTaken(t, taken, "a")
	expectTaken(t, taken, "b")
}

func TestAChannelThatOnlySendsSaysWhenItHasConnectedAgain(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	drain := online(t, Options{Broker: broker.URL(), SendOnly: true})
	broker.Stop()
	drain.logged("the connection was lost")
	sent := make(chan error, 8)
	drain.OnConnect(func() { sent <- drain.Deliver(t.Context(), "soil", []byte("41")) })
	broker.Restart()
	must(t, await(t, sent, "the greeting"))
}

// listening subscribes, and returns once a retained message has shown that it works.
func listening(t *testing.T, broker *mosquitto.Broker, d *device, filter, proof string) <-chan Message {
	t.Helper()
	broker.With("-r").Publish(proof, []byte("kept"))
	messages := make(chan Message, 256)
	_, err := d.Listen(filter, func(m Message) { messages <- m })
	must(t, err)
	for !nextOn(t, messages, proof).Retained {
		t.Log("heard it live")
	}
	return messages
}

func nextOn(t *testing.T, heard <-chan Message, topic string) Message {
	t.Helper()
	for {
		if m := await(t, heard, "a message on "+topic); m.Topic == topic {
			return m
		}
	}
}

func TestListenersAndGreetersAreRenewedAtEachConnection(t *testing.T) {
	t.Parallel()
	broker, shed, replies := serving(t, Options{})
	replies.Close()
	heard := listening(t, broker, shed, "garden/+", "garden/soil")
	shed.OnConnect(func() { _ = shed.Publish(t.Context(), "garden/hello", []byte("back"), false) })
	broker.Kill()
	broker.Restart()
	if got := nextOn(t, heard, "garden/hello"); string(got.Payload) != "back" || got.Retained {
		t.Errorf("heard %+v", got)
	}
	shed.Post("garden/#", nil, false) // Mosquitto would hang up
	shed.Post("garden/soil", []byte("41"), false)
	nextOn(t, heard, "garden/soil")
	expectError(t, shed.Publish(t.Context(), "garden/+", nil, false), tools.InvalidArgs, "wildcard")
}

func TestAnOverlappingListenerNeitherDoublesNorLosesACommand(t *testing.T) {
	t.Parallel()
	for _, duplicates := range []string{"false", "true"} {
		broker := mosquitto.Start(t, "allow_duplicate_messages "+duplicates)
		shed, taken := taking(t, Options{Broker: broker.URL()})
		stop, err := shed.Listen(cmdTopic, func(Message) {})
		must(t, err)
		heard := listening(t, broker, shed, "#", "proof")
		stop()
		listening(t, broker, shed, "edgeclaw/+/+", "edgeclaw/barn/status")

		send(broker.Client, "", "", "a")
		send(broker.With("-q", "0"), "b")
		send(broker.Client, "c")
		for _, id := range []string{"", "", "a", "b", "c"} {
			got := expectTaken(t, taken, id)
			if got.Safe(); (got.Packet == 0) != (id == "b") {
				t.Errorf("%q came with the packet id %d", id, got.Packet)
			}
			nextOn(t, heard, cmdTopic)
		}
		shed.stop()
		send(broker.Client, "while-off")
		_, taken = taking(t, Options{Broker: broker.URL()})
		expectTaken(t, taken, "while-off")
	}
}

func TestCopiesAreToldFromRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		channel, err := configured(Options{Device: "shed", Broker: "pi"})
		must(t, err)
		for i, step := range []struct {
			after  time.Duration
			packet uint16
			copy   bool
		}{
			{0, 0, false}, {5 * time.Second, 1, true}, // overtaken
			{0, 2, false}, {0, 3, false}, {0, 0, true}, {0, 0, true},
			{time.Minute, 0, false}, {0, 0, true}, {0, 0, false}, {time.Second, 0, false},
		} {
			time.Sleep(step.after)
			if channel.twins.isCopy(inbound{topic: cmdTopic, payload: []byte("on"), packet: step.packet}, 1) != step.copy {
				t.Errorf("step %d: want copy to be %v", i, step.copy)
			}
		}
	})
}

func TestStaleSubscriptionsRunNothingAndAreDropped(t *testing.T) {
	t.Parallel()
	const farm = "edgeclaw/@farm/cmd"
	for _, remembers := range []bool{true, false} {
		broker := mosquitto.Start(t, "log_type all")
		var remembered []string
		before := online(t, Options{Broker: broker.URL(), Groups: []string{"farm"}, Remember: func(filters []string) { remembered = filters }})
		listening(t, broker, before, "garden/#", "garden/soil")
		before.stop()
		// More than Mosquitto sends unacknowledged.
		broker.With("-l").Publish(farm, []byte(strings.Repeat(`{"tool":"echo"}`+"\n", 30)))
		dropped := []string{farm, "garden/#"}
		if !remembers {
			remembered, dropped = nil, dropped[:1]
		}
		after := online(t, Options{Broker: broker.URL(), Remembered: remembered})
		ping(t, broker.Client, broker.Subscribe(replyTopic+"#"))
		after.stop()
		broker.Stop()
		for _, filter := range dropped {
			if !strings.Contains(broker.Log(), ": edgeclaw-shed "+filter+"\n") {
				t.Errorf("%s was not dropped", filter)
			}
		}
		if after.calls.Load() != 1 {
			t.Errorf("%d calls were made, want only the ping", after.calls.Load())
		}
	}
}

func TestAStoredReplyTooLargeForTheBrokerBecomesAnError(t *testing.T) {
	t.Parallel()
	_, shed, replies := serving(t, Options{}, "max_packet_size 2000")
	connected := make(chan struct{}, 16)
	shed.OnConnect(func() { connected <- struct{}{} })
	for shed.Reply(t.Context(), "long", fmt.Appendf(nil, `%5000s`, `{"ok":true}`)) != nil {
		await(t, connected, "the next connection")
	}
	expectRefusal(t, replies, "long", tools.TooLarge, "the call succeeded")
}

func TestFiltersThatABrokerWouldRefuseAreNamed(t *testing.T) {
	for filter, says := range map[string]string{
		"": "empty", "a/#/b": "misplaced", "a+": "misplaced", "a/b#": "misplaced", "a\nb": "plain text", "\xff": "plain text",
		"\uffff": "plain text", "$share/g/a": "shared", strings.Repeat("a", 513): "512", strings.Repeat("/", 32): "32",
	} {
		expectError(t, CheckFilter(filter), tools.InvalidArgs, says)
	}
}

// checkMatch holds matches to the standard's rules, written as a regular expression.
func checkMatch(t *testing.T, filter, topic string) {
	if CheckFilter(filter) != nil || checkTopic(topic) != nil {
		return
	}
	pattern := strings.NewReplacer(`\+`, `[^/]*`, `/#`, `(/.*)?`, `#`, `.*`).Replace(regexp.QuoteMeta(filter))
	want := regexp.MustCompile("^"+pattern+"$").MatchString(topic) && (topic[0] != '$' || filter[0] == '$')
	if matches(filter, topic) != want {
		t.Errorf("%q against %q: want %v", filter, topic, want)
	}
}

func TestFiltersMatchAsTheStandardSays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 10_000 {
		checkMatch(t, randomText(random, "a$//++#", 5), randomText(random, "aa$//", 5))
	}
}

func FuzzFilter(f *testing.F) {
	f.Add("a/+/#", "a/b")
	f.Fuzz(checkMatch)
}
