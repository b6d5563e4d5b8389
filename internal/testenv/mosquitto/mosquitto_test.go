package mosquitto_test

import (
	"reflect"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestMessagesArriveWholeBeforeAndAfterARestart(t *testing.T) {
	broker := mosquitto.Start(t)
	for range 2 {
		messages := broker.Subscribe("a/#")
		for _, payload := range []string{"two\nlines \x00\xff", ""} {
			broker.Publish("a/b c", []byte(payload))
			want := mosquitto.Message{Topic: "a/b c", Payload: []byte(payload), QoS: 1}
			if got := messages.Next(); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		messages.Close()
		broker.Stop()
		if broker.TryPublish("a", nil) == nil {
			t.Error("a stopped broker took a message")
		}
		broker.Restart()
	}
}

func TestConfigLinesApply(t *testing.T) {
	broker := mosquitto.Start(t, "allow_anonymous false", "password_file "+mosquitto.PasswordFile(t, "op", "secret"))
	if broker.TryPublish("a", nil) == nil {
		t.Error("the broker took a message with no login")
	}
	op := broker.With("-u", "op", "-P", "secret")
	op.With("-r").Publish("a", []byte("kept"))
	if got := op.Subscribe("a").Next(); !got.Retained || string(got.Payload) != "kept" {
		t.Errorf("got %+v, want the retained message", got)
	}
}
