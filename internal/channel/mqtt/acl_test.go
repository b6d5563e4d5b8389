package mqtt

import (
	"regexp"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestTheManualsACLLetsADeviceAnswerButNotCommand(t *testing.T) {
	t.Parallel()
	acl := regexp.MustCompile("(?m)^pattern read[^`]*").Find(read(t, "../../../docs/mqtt.md"))
	passwords := slices.Concat(read(t, mosquitto.PasswordFile(t, "shed", "one")), read(t, mosquitto.PasswordFile(t, "op", "two")))
	broker := mosquitto.Start(t, "allow_anonymous false", "password_file "+file(t, passwords), "acl_file "+file(t, acl))
	op := broker.With("-u", "op", "-P", "two")
	messages := op.Subscribe("edgeclaw/shed/#")
	shed := online(t, Options{Broker: broker.URL(), Groups: []string{"farm"}, Username: "shed", Password: "one"})
	expect(t, messages, statusTopic, isOnline)

	broker.With("-u", "shed", "-P", "one").Publish(cmdTopic, []byte(`{"id":"own","tool":"echo"}`))
	must(t, shed.Deliver(t.Context(), "soil", []byte("41")))
	expect(t, messages, "edgeclaw/shed/out/soil", "41")
	must(t, shed.Event(t.Context(), "flash", []byte("{}")))
	expect(t, messages, "edgeclaw/shed/event/flash", "{}")
	for _, topic := range []string{cmdTopic, "edgeclaw/@farm/cmd"} {
		op.Publish(topic, []byte(`{"id":"a1","tool":"pages"}`))
		messages.NextOn("edgeclaw/shed/progress/a1")
		messages.NextOn(replyTopic + "a1")
	}
	if shed.calls.Load() != 2 {
		t.Errorf("%d calls were made, want the operator's two", shed.calls.Load())
	}
}
