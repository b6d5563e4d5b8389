package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
)

var newRelease = flag.String("release", "", "store this version's state in testdata/releases/`NAME`")

const storingCalls = `cron_add {"name": "soil", "schedule": "30 7 * * *", "timezone": "Europe/Berlin", "tool": "system_time"}
cron_run {"name": "soil"}
cron_update {"name": "soil", "enabled": false}
watch_add {"name": "door", "event": "door.opened", "tool": "system_time"}
event_publish {"event_type": "door.opened", "payload": {"side": "north"}}
workflow_run {"workflow_id": "note", "steps": [{"tool": "file_write", "arguments": {"path": "note.txt", "content": "watered"}}]}
channel_send {"channel": "webhook", "recipient": "gone", "message": "nobody hears this"}
prompt {"prompt": "Which bed is dry?", "session": "shed"}
agent_spawn {"agent_id": "gardener", "system_prompt": "You look after the beds.", "tools": ["analog_read"]}
hand_activate {"hand_id": "firmware-doctor"}
memory_store {"key": "pump_relay", "value": "The pump relay is on GPIO17, active low. Größe: 5 V", "category": "wiring"}
memory_reindex
knowledge_add_entity {"name": "pump", "entity_type": "device", "properties": {"volts": 12}}
knowledge_add_entity {"name": "uno", "entity_type": "board"}
knowledge_add_relation {"source": "uno", "relation": "drives", "target": "pump"}
decision_log {"node_type": "goal", "title": "Keep the beds watered"}
task_post {"task_id": "pump", "title": "Check the pump", "description": "Read A0 while it runs"}
add_comment {"task_id": "pump", "content": "It hums."}`

// waitingWorkflow leaves a command, a workflow and an approval open.
const waitingWorkflow = `{"id": "open", "tool": "workflow_run", "args": {"workflow_id": "waiting", "steps": [{"tool": "system_time", "approval_required": true}]}}`

const readingCalls = `audit_list {"limit": 100}
cron_list {"name": "soil"}
cron_runs {"name": "soil"}
watch_list
event_list {"event": "door.opened"}
workflow_list {"workflow_id": "note"}
dead_letter_list
hardware_flash_history
session_list
agent_list
hand_status {"hand_id": "firmware-doctor"}
memory_list
memory_recall {"query": "gpio 17"}
knowledge_query {"source": "uno"}
decision_query {"query_type": "active_goals"}
task_list
read_comments {"task_id": "pump"}`

// To add a release's state: go test ./cmd/edgeclaw -run StoreThisRelease -release NAME
func TestStoreThisRelease(t *testing.T) {
	if *newRelease == "" {
		t.Skip("-release runs it")
	}
	r := newShedRig(t, "factory")
	daemon, person := r.daemon(), newRemote(t, r.broker.Client)
	sketch := base64.StdEncoding.EncodeToString(r.program("new").IntelHex())
	result[any](t, person.call("hardware_flash", arguments{"data": sketch, "expect": "new"}))
	r.broker.Publish(commandTopic, []byte(storedCommand))
	result[any](t, person.awaitReplies("once")["once"])
	r.broker.Publish(commandTopic, []byte(`{"id": "refused", "tool": "hardware_reset"}`))
	await := func(call, text string) {
		testenv.Eventually(t, call+" to show "+text, func() bool { return strings.Contains(fmt.Sprint(r.ask(call)), text) })
	}
	await("approval_list", "hardware_reset")
	asked := result[struct {
		Approvals []struct {
			ID string `json:"approval_id"`
		}
	}](t, person.call("approval_list", nil))
	r.run("approvals", "deny", asked.Approvals[0].ID)
	person.awaitReplies("refused")
	r.assistant.Add(model.Say("It is the north bed."))
	for call := range strings.SplitSeq(storingCalls, "\n") {
		r.ask(call)
	}
	await("dead_letter_list", "gone")
	r.broker.Publish(commandTopic, []byte(waitingWorkflow))
	await("approval_list", "system_time")
	r.broker.Kill()
	r.ask(`channel_send {"channel": "mqtt", "recipient": "later", "message": "the tank is full"}`)
	r.ask(`event_publish {"event_type": "last"}`) // whose commit takes along all that was put off
	t.Log(r.run("state", "status"))
	daemon.Stop(syscall.SIGKILL)

	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	_, _ = packer.Write(testenv.Read(t, filepath.Join(r.home, "edgeclaw.db")))
	testenv.Must(t, packer.Close())
	reader, answers := newShedRig(t, "new"), map[string]any{}
	reader.unpack(packed.Bytes())
	for _, call := range append(strings.Split(readingCalls, "\n"), fmt.Sprintf(`approval_show {"approval_id": %q}`, asked.Approvals[0].ID)) {
		answers[call] = withoutThePassing(reader.ask(call))
	}
	text, err := json.MarshalIndent(answers, "", " ")
	testenv.Must(t, err)
	folder := filepath.Join(releasesFolder, *newRelease)
	testenv.Must(t, os.MkdirAll(releasesFolder, 0o755))
	testenv.Must(t, os.Mkdir(folder, 0o755))
	testenv.Write(t, folder, "edgeclaw.db.gz", packed.Bytes())
	testenv.Write(t, folder, "answers.json", append(text, '\n'))
}

// withoutThePassing drops what is worked out at the reading, and was never stored.
func withoutThePassing(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range []string{"note", "hint", "concerns", "score"} {
			delete(value, key)
		}
		for _, member := range value {
			withoutThePassing(member)
		}
	case []any:
		for _, item := range value {
			withoutThePassing(item)
		}
	}
	return value
}
