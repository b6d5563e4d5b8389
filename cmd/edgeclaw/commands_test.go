package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	commandTopic   = "edgeclaw/shed/cmd"
	obedientConfig = "device = 'shed'\nmqtt.broker = %q\npolicy.mqtt.allow = ['*']\nsandbox.allow_remote_unconfined = true\n"
)

// awaitReplies returns the first reply to each id, in whatever order they come.
func (r *sender) awaitReplies(ids ...string) map[string]tools.Reply {
	r.t.Helper()
	seen, wanted := map[string]tools.Reply{}, map[string]tools.Reply{}
	for _, id := range ids {
		for seen[id].ID == "" {
			if reply := decode[tools.Reply](r.t, r.replies.Next().Payload); seen[reply.ID].ID == "" {
				seen[reply.ID] = reply
			}
		}
		wanted[id] = seen[id]
	}
	return wanted
}

func (r *sender) expectFailure(id string, code tools.Code) {
	r.t.Helper()
	if reply := r.awaitReplies(id)[id]; reply.OK || reply.Error.Code != code {
		r.t.Errorf("%s got %s%+v, want %s", id, reply.Result, reply.Error, code)
	}
}

func TestSweepABacklogFromTheBrokerRunsInOrderWhenTheDeviceReturns(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	port, firmware := simulatedUno(t)
	h := newHost(t, obedientConfig+unoConfig, broker.URL(), port)
	daemon := h.daemon()
	person := newRemote(t, broker.Client)
	daemon.Stop(syscall.SIGTERM)

	hex, err := json.Marshal(string(testenv.Read(t, firmware)))
	testenv.Must(t, err)
	backlog := fmt.Sprintf(`{"id":"stale","tool":"file_write","args":{"path":"stale","content":""},"expires":"2025-06-01T00:00:00Z"}
{"id":"write","tool":"file_write","args":{"path":"blink.hex","content":%s}}
{"id":"flash","tool":"hardware_flash","args":{"path":"blink.hex"}}
{"id":"spoil","tool":"file_write","args":{"path":"./blink.hex","content":"spoilt"}}
`, hex)
	ids := []string{"write", "flash", "spoil"}
	writes := 40
	if testenv.Thorough() {
		writes = 300
	}
	for i := range writes {
		ids = append(ids, fmt.Sprint(i))
		backlog += fmt.Sprintf(`{"id":%d,"tool":"file_write","args":{"path":"count","content":"%[1]d"}}`+"\n", i)
	}
	broker.With("-l").Publish(commandTopic, []byte(backlog))

	h.daemon()
	for id, reply := range person.awaitReplies(append(ids, "stale")...) {
		if id != "stale" {
			result[struct{}](t, reply)
		} else if reply.OK || reply.Error.Code != tools.Expired {
			t.Errorf("the stale command got %s%+v", reply.Result, reply.Error)
		}
	}
	if count := string(testenv.Read(t, filepath.Join(h.home, "workspace", "count"))); count != fmt.Sprint(writes-1) {
		t.Errorf("the last write was %s", count)
	}
}

func TestACommandCutOffByAKillIsInterruptedAndOthersCanBeCancelled(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, obedientConfig, broker.URL())
	daemon := h.daemon()
	person := newRemote(t, broker.Client)
	log := func() string {
		text, _ := os.ReadFile(filepath.Join(h.home, "workspace", "log"))
		return string(text)
	}
	send := func(id, word string) {
		broker.Publish(commandTopic, fmt.Appendf(nil, `{"id":%q,"tool":"shell","args":{"command":"echo %s >>log; exec sleep 20"}}`, id, word))
		daemon.Until("the command to begin", func() bool { return word == "other" || strings.Contains(log(), word) })
	}
	send("a", "one")
	daemon.Stop(syscall.SIGKILL)
	daemon = h.daemon()
	person.expectFailure("a", tools.Interrupted)
	send("a", "one")
	person.expectFailure("a", tools.Interrupted)

	send("b", "two")
	send("b", "other")
	person.expectFailure("b", "id_conflict")
	broker.Publish(commandTopic, []byte(`{"id":"stop","cancel":"b"}`))
	person.expectFailure("b", tools.Cancelled)
	send("c", "three")
	h.run("call", "command_cancel", "id=c")
	person.expectFailure("c", tools.Cancelled)
	if log() != "one\ntwo\nthree\n" {
		t.Errorf("the commands wrote %q", log())
	}
}

func TestACommandThatAwaitsApprovalOutlivesAKill(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, obedientConfig+"policy.mqtt.ask = ['file_write']", broker.URL())
	daemon := h.daemon()
	person := newRemote(t, broker.Client)
	broker.Publish(commandTopic, []byte(`{"id":"w","tool":"file_write","args":{"path":"note","content":"1"}}`))
	daemon.Await("approval_wanted")
	daemon.Stop(syscall.SIGKILL)
	h.daemon()
	h.run("approvals", "approve", regexp.MustCompile(`"approval_id":"(\w+)"`).FindStringSubmatch(h.run("approvals", "--json"))[1])
	result[struct{}](t, person.awaitReplies("w")["w"])
}

// From a client, through Mosquitto, to the real daemon and back, at QoS 1.
func BenchmarkAReadOverMQTT(b *testing.B) {
	broker := mosquitto.Start(b, "set_tcp_nodelay true")
	newHost(b, obedientConfig, broker.URL()).daemon()
	newRemote(b, broker.Client).replies.Close()
	client, replies := paho.NewClient(paho.NewClientOptions().AddBroker(broker.URL())), make(chan []byte)
	finish := func(token paho.Token) { token.Wait(); testenv.Must(b, token.Error()) }
	finish(client.Connect())
	defer client.Disconnect(0)
	finish(client.Subscribe("edgeclaw/shed/reply/r", 1, func(_ paho.Client, m paho.Message) { replies <- m.Payload() }))
	for b.Loop() {
		client.Publish(commandTopic, 1, false, `{"id":"r","tool":"peripheral_list"}`)
		result[struct{}](b, decode[tools.Reply](b, <-replies))
	}
}
