package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Each folder here is what one release stored, as a power cut left it, and what that
// release read back from it. Users have such files, so none is ever made again.
const releasesFolder = "testdata/releases"

const releaseConfig = `device = "shed"
mqtt.broker = %q
model = { base_url = %q, name = "mock" }
memory.embedding = { base_url = "%[3]s/v1", name = "mock" }
channels.webhook.recipients.gone.url = "%[3]s/gone"
policy.mqtt = { allow = ["read", "write", "flash"], ask = ["actuate"] }
tasks.enabled = true
home_assistant.enabled = true
[[cron]]
name = "look"
schedule = "@every 8760h"
tool = "peripheral_list"
[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = %[4]q
`

// shedRig is the surroundings in which a release's state was written, and is read.
type shedRig struct {
	host
	broker    *mosquitto.Broker
	assistant *model.Server
	uno       boards.Board
	board     *sim.Board
}

func newShedRig(t *testing.T, program string) *shedRig {
	r := &shedRig{broker: mosquitto.Start(t), assistant: model.Start(t)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/v1/embeddings" {
			http.Error(w, "gone", http.StatusGone)
			return
		}
		var asked struct{ Input []string }
		_ = json.NewDecoder(request.Body).Decode(&asked) // a bad request gets no vectors
		var vectors []arguments
		for i, text := range asked.Input {
			vector := make([]float64, 8)
			vector[len(text)%len(vector)] = 1
			vectors = append(vectors, arguments{"index": i, "embedding": vector})
		}
		_ = json.NewEncoder(w).Encode(arguments{"data": vectors})
	}))
	t.Cleanup(site.Close)
	var err error
	r.uno, err = boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	r.board, err = sim.New(sim.Options{Board: r.uno, Image: r.program(program)})
	testenv.Must(t, err)
	t.Cleanup(func() { r.board.Close() })
	port := filepath.Join(t.TempDir(), "port")
	testenv.Must(t, r.board.ServePTY(port))
	r.host = newHost(t, releaseConfig, r.broker.URL(), r.assistant.URL, site.URL, port)
	return r
}

func (r *shedRig) program(name string) boards.Image { return sim.Program(r.uno, name, 600) }

// ask takes a tool's name, and after it any arguments in JSON.
func (r *shedRig) ask(call string) any {
	return result[any](r.t, decode[tools.Reply](r.t, []byte(r.run(append([]string{"--json", "call"}, strings.SplitN(call, " ", 2)...)...))))
}

func (r *shedRig) unpack(packed []byte) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	testenv.Must(r.t, err)
	state, err := io.ReadAll(reader)
	testenv.Must(r.t, err)
	testenv.Write(r.t, r.home, "edgeclaw.db", state)
}

const storedCommand = `{"id": "once", "tool": "file_write", "args": {"path": "once.txt", "content": "done"}}`

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	folders, _ := filepath.Glob(releasesFolder + "/*")
	if len(folders) == 0 {
		t.Fatal("there is no release's state")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			r := newShedRig(t, "new")
			r.unpack(testenv.Read(t, folder+"/edgeclaw.db.gz"))
			for call, then := range decode[map[string]any](t, testenv.Read(t, folder+"/answers.json")) {
				if loss := lost(then, r.ask(call)); loss != "" {
					t.Errorf("%s: result%s", call, loss)
				}
			}
			r.goOn()
		})
	}
}

// goOn has a daemon use what cannot be listed.
func (r *shedRig) goOn() {
	t, deliveries := r.t, r.broker.Subscribe("edgeclaw/shed/out/later")
	r.daemon()
	if got := deliveries.Next().Payload; !bytes.Contains(got, []byte("the tank is full")) {
		t.Errorf("the waiting message came as %s", got)
	}
	person := newRemote(t, r.broker.Client)
	r.broker.Publish(commandTopic, []byte(storedCommand))
	result[any](t, person.awaitReplies("once")["once"])
	if files := r.run("call", "file_list"); strings.Contains(files, "once.txt") {
		t.Error("a command that was answered ran again")
	}
	r.ask(`workflow_list {"workflow_id": "waiting"}`)
	r.ask("hardware_rollback")
	if want := r.program("factory").Segments[0].Data; !bytes.HasPrefix(r.board.Flash(), want) {
		t.Error("the stored backup did not come back")
	}
	r.assistant.Add(model.Say("Tomatoes."))
	r.ask(`prompt {"prompt": "And what grows there?", "session": "shed"}`)
	if sent := r.assistant.Requests()[0].Body; !bytes.Contains(sent, []byte("It is the north bed.")) {
		t.Errorf("the conversation is not in %s", sent)
	}
	r.run("state", "check")
	if status := r.run("state", "status"); strings.Contains(status, "unreadable") {
		t.Errorf("records were set aside:\n%s", status)
	}
}

// lost names a part of then that now lacks. Objects may have gained members.
func lost(then, now any) string {
	switch then := then.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for key, value := range then {
			if loss := lost(value, object[key]); loss != "" {
				return "." + key + loss
			}
		}
		return ""
	case []any:
		if list, _ := now.([]any); len(list) == len(then) {
			for i := range then {
				if loss := lost(then[i], list[i]); loss != "" {
					return fmt.Sprintf("[%d]%s", i, loss)
				}
			}
			return ""
		}
	default:
		if then == now {
			return ""
		}
	}
	was, _ := json.Marshal(then)
	is, _ := json.Marshal(now)
	return fmt.Sprintf(" was %s, and is %s", was, is)
}
