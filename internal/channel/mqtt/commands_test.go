package mqtt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// serving starts Mosquitto and a device, and subscribes to the device's replies.
func serving(t *testing.T, options Options, config ...string) (*mosquitto.Broker, *device, *mosquitto.Subscription) {
	t.Helper()
	broker := mosquitto.Start(t, config...)
	options.Broker = broker.URL()
	return broker, online(t, options), broker.Subscribe(replyTopic + "#")
}

func TestRequestsAreAnsweredOnTheirReplyTopic(t *testing.T) {
	t.Parallel()
	broker, _, replies := serving(t, Options{})
	for _, test := range []struct{ request, level, reply string }{
		{`{"id":"a1","tool":"echo","args":{"text":"<é&>"}}`, "a1", `{"id":"a1","ok":true,"result":{"text":"<é&>"}}`},
		{`{"id":"a2","prompt":"Why?","session":"s"}`, "a2", `{"id":"a2","ok":true,"result":{"prompt":"Why?","session":"s"}}`},
		{`{"id":7,"tool":"echo"}`, "7", `{"id":"7","ok":true,"result":{}}`},
		{`{"tool":"echo"}`, "_", `{"ok":true,"result":{}}`},
		{"Is the pump on?\n", "_", `{"ok":true,"result":{"prompt":"Is the pump on?"}}`},
	} {
		broker.Publish(cmdTopic, []byte(test.request))
		if expect(t, replies, replyTopic+test.level, test.reply).Retained {
			t.Errorf("the reply to %s is retained", test.request)
		}
	}
}

func TestBadRequestsGetAnErrorAndKeepTheConnection(t *testing.T) {
	t.Parallel()
	broker, _, replies := serving(t, Options{MaxMessage: 1000})
	padding := strings.Repeat("x", 1000)
	for _, test := range []struct {
		request, level string
		code           tools.Code
		says           string
	}{
		{`{"id":"a1","tool":`, "a1", tools.BadRequest, "not valid JSON"},
		{`{"tool":`, "_", tools.BadRequest, "not valid JSON"},
		{`{"id":"a2"}`, "a2", tools.BadRequest, "neither"},
		{`{"id":"a3","tool":"ecko"}`, "a3", tools.UnknownTool, "echo"},
		{`{"id":"a4","tool":"erase"}`, "a4", tools.Denied, "policy.mqtt"},
		{`{"id":"a5","tool":"echo","args":{"txet":"x"}}`, "a5", tools.InvalidArgs, "text"},
		{`{"id":"a6","prompt":"` + padding + `"}`, "a6", tools.TooLarge, "1023 bytes, and the limit is 1000"},
		{`{"prompt":"` + padding + `","id":"a7"}`, "a7", tools.TooLarge, "max_message_bytes"},
		{`{"id":"#","prompt":"` + padding + `"}`, "_", tools.TooLarge, "max_message_bytes"},
		// Mosquitto hangs up on a client that publishes to the first four.
		{`{"id":"#","tool":"echo"}`, "_", tools.BadRequest, "not a valid name"},
		{`{"id":"+","tool":"echo"}`, "_", tools.BadRequest, "not a valid name"},
		{`{"id":"a\nb","tool":"echo"}`, "_", tools.BadRequest, "not a valid name"},
		{`{"id":"a\u0000","tool":"echo"}`, "_", tools.BadRequest, "not a valid name"},
		{`{"id":"a/b","tool":"echo"}`, "_", tools.BadRequest, "not a valid name"},
	} {
		broker.Publish(cmdTopic, []byte(test.request))
		expectRefusal(t, replies, test.level, test.code, test.says)
	}
	broker.Publish(cmdTopic, fmt.Appendf(nil, "%-1000s", `{"id":"fits","tool":"echo"}`))
	expect(t, replies, replyTopic+"fits", `{"id":"fits","ok":true,"result":{}}`)
	expectOneConnection(t, broker)
}

func TestAGroupCommandReachesEachMemberOnce(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	members := []*device{
		online(t, Options{Broker: broker.URL(), Groups: []string{"farm", "all", "farm"}}),
		online(t, Options{Broker: broker.URL(), Device: "barn", Groups: []string{"farm"}}),
	}
	online(t, Options{Broker: broker.URL(), Device: "attic", Groups: []string{"house"}})
	replies := broker.Subscribe("edgeclaw/+/reply/+")

	broker.Publish("edgeclaw/@farm/cmd", []byte(`{"id":"g","tool":"echo"}`))
	got := []string{replies.Next().Topic, replies.Next().Topic}
	if slices.Sort(got); !slices.Equal(got, []string{"edgeclaw/barn/reply/g", "edgeclaw/shed/reply/g"}) {
		t.Errorf("the replies came on %q", got)
	}
	broker.Publish("edgeclaw/@house/cmd", []byte(`{"id":"h","tool":"echo"}`))
	expect(t, replies, "edgeclaw/attic/reply/h", `{"id":"h","ok":true,"result":{}}`)
	for _, member := range members {
		if member.stop(); member.calls.Load() != 1 {
			t.Errorf("%s made %d calls, want 1", member.options.Device, member.calls.Load())
		}
	}
}

func TestProgressComesThinnedAtQoS0BeforeTheReply(t *testing.T) {
	t.Parallel()
	broker, _, _ := serving(t, Options{})
	messages := broker.Subscribe("edgeclaw/shed/+/f1")
	broker.Publish(cmdTopic, []byte(`{"id":"f1","tool":"pages"}`))
	var reports []string
	for message := messages.Next(); message.Topic != replyTopic+"f1"; message = messages.Next() {
		if message.Topic != "edgeclaw/shed/progress/f1" || message.QoS != 0 {
			t.Fatalf("got %+v, want progress at QoS 0", message)
		}
		reports = append(reports, string(message.Payload))
	}
	if len(reports) < 2 || len(reports) > 100 ||
		reports[0] != `{"id":"f1","stage":"write","done":1,"total":1000}` ||
		reports[len(reports)-1] != `{"id":"f1","stage":"write","done":1000,"total":1000}` {
		t.Errorf("got %q, want the first page, the last and few between", reports)
	}
}

func TestABurstOfCommandsIsAnsweredInFull(t *testing.T) {
	t.Parallel()
	broker, _, replies := serving(t, Options{})
	var burst []byte
	unanswered := map[string]bool{}
	for i := range 500 {
		burst = fmt.Appendf(burst, `{"id":%d,"tool":"echo"}`+"\n", i)
		unanswered[fmt.Sprint(i)] = true
	}
	broker.With("-l").Publish(cmdTopic, burst)
	for len(unanswered) > 0 {
		var reply tools.Reply
		must(t, json.Unmarshal(replies.Next().Payload, &reply))
		if !unanswered[reply.ID] || !reply.OK {
			t.Fatalf("got %+v, want one result for each id", reply)
		}
		delete(unanswered, reply.ID)
	}
}

func TestARetainedCommandIsNeverRun(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	for _, topic := range []string{cmdTopic, "edgeclaw/@farm/cmd"} {
		broker.With("-r").Publish(topic, []byte(`{"id":"old","tool":"echo"}`))
	}
	replies := broker.Subscribe(replyTopic + "#")
	shed := online(t, Options{Broker: broker.URL(), Groups: []string{"farm"}})
	shed.logged("mosquitto_pub -t edgeclaw/shed/cmd -r -n")
	shed.logged("mosquitto_pub -t edgeclaw/@farm/cmd -r -n")

	broker.With("-r").Publish(cmdTopic, nil) // as the log advises, and it needs no reply
	ping(t, broker.Client, replies)
	if shed.stop(); shed.calls.Load() != 1 {
		t.Errorf("%d calls were made, want only the ping", shed.calls.Load())
	}
}

// It is not parallel, because it counts the whole process's allocations.
func TestAHugeMessageIsRefusedWithoutBeingKept(t *testing.T) {
	huge := slices.Concat([]byte(`{"args":{"data":"`), bytes.Repeat([]byte("A"), 50<<20), []byte(`"},"id":"huge"}`))
	broker, shed, replies := serving(t, Options{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	broker.With("-r").Publish(cmdTopic, huge)
	broker.Publish(cmdTopic, []byte(`{"id":"behind","tool":"echo"}`))
	expectRefusal(t, replies, "huge", tools.TooLarge, fmt.Sprint(len(huge), " bytes"))
	expect(t, replies, replyTopic+"behind", `{"id":"behind","ok":true,"result":{}}`)
	expectOneConnection(t, broker)

	// Being retained, it is in the way of every later connection too.
	shed.stop()
	online(t, Options{Broker: broker.URL()}).logged("a retained MQTT command was not run")
	ping(t, broker.Client, replies)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if t.Logf("allocated %d KiB", allocated>>10); allocated > defaultMaxMessage {
		t.Error("that is more than one request of the largest size")
	}
}

func TestAReplyTooLargeForTheBrokerBecomesAnError(t *testing.T) {
	t.Parallel()
	broker, _, replies := serving(t, Options{}, "max_packet_size 2000")
	broker.Publish(cmdTopic, []byte(`{"id":"long","tool":"echo","args":{"text":"x","times":5000}}`))
	expectRefusal(t, replies, "long", tools.TooLarge, "the call succeeded")
	ping(t, broker.Client, replies)
}

func TestDeliveriesAndEventsGoOutUnchanged(t *testing.T) {
	t.Parallel()
	broker, shed, _ := serving(t, Options{})
	messages := broker.Subscribe("edgeclaw/shed/+/#")
	messages.NextOn(statusTopic)
	for _, name := range []string{"", "#", "+", "a/b", "a b", "a\n", "é", strings.Repeat("a", 65)} {
		expectError(t, shed.Deliver(t.Context(), name, nil), tools.InvalidArgs, "not a valid name")
		expectError(t, shed.Event(t.Context(), name, nil), tools.InvalidArgs, "not a valid name")
	}
	expectError(t, shed.Deliver(t.Context(), "soil", make([]byte, maxDelivery+1)), tools.TooLarge, "1048576")

	must(t, shed.Deliver(t.Context(), "soil", []byte("41 %\r\n\xff")))
	expect(t, messages, "edgeclaw/shed/out/soil", "41 %\r\n\xff")
	must(t, shed.Event(t.Context(), "board.added", []byte(`{"board":"uno"}`)))
	expect(t, messages, "edgeclaw/shed/event/board.added", `{"board":"uno"}`)
	expectOneConnection(t, broker)
}
