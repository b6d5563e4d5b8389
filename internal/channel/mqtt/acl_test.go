package mqtt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/internal/testenv/nats"
)

// Brokers deny in silence, so these tests go by what is delivered: a permitted
// message follows the forbidden ones, and must be the first to arrive.

const farmTopic = "edgeclaw/@farm/cmd"

func shedAt(url, caFile string) Options {
	return Options{Broker: url, CAFile: caFile, Groups: []string{"farm"}, Username: "shed", Password: testenv.Password("shed")}
}

// forbiddenToBarn is every topic by which the device barn could command a device or speak for another.
func forbiddenToBarn() []string {
	return []string{
		"edgeclaw/barn/cmd", cmdTopic, farmTopic, "edgeclaw/barn/approve", "edgeclaw/shed/approve",
		statusTopic, replyTopic + "a1", "edgeclaw/shed/progress/a1", "edgeclaw/shed/out/soil", "edgeclaw/shed/event/flash",
	}
}

func expectNothingBefore(t *testing.T, from *mosquitto.Subscription, topic string) {
	t.Helper()
	if got := from.Next(); got.Topic != topic {
		t.Fatalf("%s was delivered on %s", got.Payload, got.Topic)
	}
}

func checkBarnCannotWrite(t *testing.T, as func(user string) mosquitto.Client) {
	const allowed = "edgeclaw/barn/status"
	barn, everything := as("barn"), as("op").Subscribe("edgeclaw/#")
	defer everything.Close()
	leaveWill := func(topic string) error {
		return barn.With("--will-topic", topic, "--will-payload", "will", "--will-qos", "1").Vanish("edgeclaw/barn/cmd")
	}
	for _, topic := range forbiddenToBarn() {
		barn.Publish(topic, []byte("forged"))
		_ = leaveWill(topic) // a broker may refuse the login instead
	}
	must(t, leaveWill(allowed))
	expectNothingBefore(t, everything, allowed)
}

func checkBarnCannotRead(t *testing.T, as func(user string) mosquitto.Client) {
	barn := as("barn").With("-t", "edgeclaw/#", "-t", "#", "-t", "edgeclaw/+/cmd", "-t", cmdTopic, "-t", statusTopic, "-t", replyTopic+"+")
	heard := barn.Subscribe("edgeclaw/barn/cmd")
	defer heard.Close()
	as("shed").Publish(statusTopic, []byte("private"))
	as("shed").Publish(replyTopic+"a1", []byte("private"))
	as("op").Publish(cmdTopic, []byte("private"))
	as("op").Publish("edgeclaw/barn/cmd", []byte("its own"))
	expectNothingBefore(t, heard, "edgeclaw/barn/cmd")
}

// checkShedWorks uses every topic of a device.
func checkShedWorks(t *testing.T, shed *device, as func(user string) mosquitto.Client) {
	messages := as("op2").Subscribe("edgeclaw/shed/#")
	expect(t, messages, statusTopic, isOnline)
	must(t, shed.Deliver(t.Context(), "soil", []byte("41")))
	messages.NextOn("edgeclaw/shed/out/soil")
	must(t, shed.Event(t.Context(), "flash", []byte("{}")))
	messages.NextOn("edgeclaw/shed/event/flash")
	shed.Post(shed.Topic("progress/a1"), []byte("{}"), false)
	messages.NextOn("edgeclaw/shed/progress/a1")
	if delivered, err := shed.RepliesArrive(t.Context(), stuck); !delivered {
		t.Errorf("it cannot see its own reply arrive: %v", err)
	}
	for i, topic := range []string{cmdTopic, farmTopic} {
		as("op").Publish(topic, fmt.Appendf(nil, `{"id":"%d","tool":"echo"}`, i))
		messages.NextOn(fmt.Sprint(replyTopic, i))
	}
}

func TestTheShippedMosquittoKeepsADeviceToItsOwnTopics(t *testing.T) {
	t.Parallel()
	site := mosquitto.StartSite(t, "shed", "barn")
	checkBarnCannotWrite(t, site.As)
	checkBarnCannotRead(t, site.As)
	checkShedWorks(t, online(t, shedAt(site.URL(), site.CAFile)), site.As)
	if err := site.With("--cafile", site.CAFile).TryPublish(cmdTopic, []byte("anonymous")); err == nil {
		t.Error("a client with no login was let in")
	}
}

func TestTheShippedMosquittoKeepsASessionForItsOwner(t *testing.T) {
	t.Parallel()
	site := mosquitto.StartSite(t, "shed", "barn")
	takeOver := func() {
		for _, id := range []string{"edgeclaw-shed", "shed"} {
			site.As("barn").With("-i", id).Publish("edgeclaw/barn/status", []byte("in a clean session"))
		}
	}
	shed := online(t, shedAt(site.URL(), site.CAFile))
	takeOver()
	must(t, shed.Deliver(t.Context(), "soil", nil))
	if shed.stop(); strings.Contains(shed.log.String(), "lost") {
		t.Error("the device was thrown off")
	}
	site.As("op").Publish(cmdTopic, []byte(`{"id":"waiting","tool":"wait"}`))
	takeOver()
	site.Restart()
	await(t, online(t, shedAt(site.URL(), site.CAFile)).waiting, "the command that waited")
}

func TestSweepTheShippedNATSKeepsADeviceToItsOwnTopics(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("a cluster takes seconds to form: make sweep")
	}
	t.Parallel()
	cluster := nats.Start(t, "shed", "barn")
	as := func(user string) mosquitto.Client {
		return cluster.Nodes[map[string]int{"op": 0, "barn": 1, "shed": 2}[user]].As(user)
	}
	checkBarnCannotWrite(t, as)
	checkBarnCannotRead(t, as)
	shed := online(t, shedAt(cluster.URL(), cluster.CAFile))
	checkShedWorks(t, shed, as)

	// NATS gives a session to any login that has its client id, but not what waits in it.
	shed.stop()
	as("op").Publish(cmdTopic, []byte("private"))
	heard := as("barn").With("-c", "-i", "edgeclaw-shed").Subscribe("edgeclaw/barn/cmd")
	as("op").Publish("edgeclaw/barn/cmd", []byte("its own"))
	heard.Until("of its own", func(m mosquitto.Message) bool {
		if m.Topic == cmdTopic {
			t.Errorf("barn read %s from shed's session", m.Payload)
		}
		return m.Topic == "edgeclaw/barn/cmd"
	})
}

func TestAnACLThatDropsRepliesIsNoticed(t *testing.T) {
	t.Parallel()
	site := mosquitto.StartSite(t, "shed", "barn")
	misnamed := shedAt(site.URL(), site.CAFile)
	misnamed.Username, misnamed.Password = "barn", testenv.Password("barn")
	if delivered, err := online(t, misnamed).RepliesArrive(t.Context(), 3*echoGap); delivered || err != nil {
		t.Errorf("under another's login: %v, %v", delivered, err)
	}
}
