package outbox

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestChannelSendSaysWhatIsWrong(t *testing.T) {
	bubble(t, Quota{Bytes: 2000}, func(t *testing.T, r *rig) {
		send := func(channel, recipient, text string) string {
			return r.call("channel_send", fmt.Sprintf(`{"channel": %q, "recipient": %q, "message": %q}`, channel, recipient, text))
		}
		has(t, send("reply", "a1", "forged"), "no channel named")
		has(t, send("mqt", "a", "x"), `did you mean \"mqtt\"`)
		has(t, send("slack", "a", "x"), "use the webhook channel")
		has(t, send("webhook", "a", "x"), "LOOPFORGE_WEBHOOK_URL")
		has(t, send("mqtt", "a/#", "x"), "not a valid name")
		has(t, send("mqtt", "a", strings.Repeat("x", 2000)), "too_large", "max_bytes")
		has(t, r.call("pushover", `{"message": "x"}`), "switched off", "PUSHOVER_TOKEN")
		same(t, "stored", r.stored(), 0)
	})
}

func TestARemoteCallerSeesAndTouchesOnlyItsOwnMessages(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.answer = func(context.Context, string, []byte) error { return tools.Errorf(tools.TooLarge, "no") }
		anna, ben := tools.Principal{Origin: tools.MQTT, Key: "anna"}, tools.Principal{Origin: tools.MQTT, Key: "ben"}
		r.callAs(anna, "channel_send", `{"channel": "mqtt", "recipient": "annas", "message": "annas"}`)
		r.callAs(ben, "channel_send", `{"channel": "mqtt", "recipient": "private", "message": "private"}`)
		r.PutLazy(Message{Channel: ReplyChannel, Recipient: "private", ID: "private", Text: "private"})
		has(t, r.callAs(anna, "outbox_status", "{}")+r.callAs(anna, "outbox_drain", "{}"), `"waiting":3`, "!private")
		r.start().setOnline(true)
		synctest.Wait()
		has(t, r.callAs(anna, "dead_letter_list", "{}"), `"count":1`, "annas", "!private")
		has(t, r.callAs(tools.Principal{Origin: tools.CLI, Model: true}, "dead_letter_list", "{}"), `"count":0`)
		has(t, r.callAs(anna, "dead_letter_retry", `{"id": "private"}`), "not_found")
		has(t, r.callAs(anna, "dead_letter_drop", `{}`), "either an id or all")
		has(t, r.callAs(anna, "dead_letter_drop", `{"all": true}`), `"count":1`)
		has(t, r.call("dead_letter_drop", `{"id": "PRIVATE"}`), `"count":1`)
		r.reopen()
		has(t, r.call("dead_letter_list", "{}"), `"count":1`, `"key":"ben"`)
	})
}

func TestAChannelThatLeftTheConfigMakesBoundedDeadLetters(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.start().Reconfigure(map[string]Channel{"webhook": {Ambient: true, Send: func(context.Context, Message) error { return io.EOF }}, "mqtt": r.options.Channels["mqtt"]}, Quota{})
		messages := []string{"webhook:a waits"}
		for i := range maxDead + 50 {
			messages = append(messages, fmt.Sprint("mqtt:a n", i))
		}
		r.queue(messages...)
		r.Reconfigure(nil, Quota{})
		time.Sleep(time.Hour)
		has(t, r.call("dead_letter_list", `{"limit": 1}`), fmt.Sprint(`"count":`, maxDead), "n1049", "no longer in the config")
		same(t, "stored", r.stored(), 1)
		if events := locked(r, &r.events); len(events) > 2 {
			t.Errorf("got %q", events)
		}
	})
}

func TestADamagedMessageHoldsUpNoOther(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.queue("mqtt:a 1", "mqtt:a 2")
		testenv.Must(t, r.db.Update(func(tx *bolt.Tx) error { return write(tx, address{"mqtt", "a"}.place(1), []byte(`{"te`)) }))
		r.start().setOnline(true)
		same(t, "got", r.texts("a"), "2")
		has(t, r.call("dead_letter_list", "{}"), "damaged")
	})
}

func TestADrainConnectsOnlyForAsLongAsItMust(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		connections, reachable := 0, false
		r.options.Connect = func(ctx context.Context) error {
			connections++
			time.Sleep(time.Second)
			r.setOnline(reachable)
			<-ctx.Done()
			r.setOnline(false)
			return nil
		}
		r.reopen()
		has(t, r.call("outbox_drain", "{}"), `"ok":true`)
		same(t, "connections with nothing to send", connections, 0)
		r.queue("mqtt:a 1", "mqtt:a 2")
		began := time.Now()
		has(t, r.call("outbox_drain", "{}"), "2 still waiting", "not connected")
		same(t, "patience", time.Since(began), connectPatience)
		reachable = true
		has(t, r.call("outbox_drain", "{}"), `"ok":true`, `"delivered":2`)
		same(t, "stored", r.stored(), 0)
	})
}
