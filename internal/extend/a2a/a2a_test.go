package a2a

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	seedAnswer = `{"jsonrpc":"2.0","id":"1","result":{"id":"t1","sessionId":"s1","status":{"state":"completed"},
		"artifacts":[{"parts":[{"type":"text","text":"dry"}],"index":0}]}}`
	unknownMethod = `{"jsonrpc":"2.0","id":"1","error":{"code":-32601,"message":"Method not found"}}`
)

func TestTheFirstVersion(t *testing.T) {
	card := "\ufeff{\r\n\"name\": \"Old\", \"url\": \"/rpc\", \"version\": 1}\r\n"
	w := newWorld(t, map[string]string{"agent.test/.well-known/agent.json": card}, always(seedAnswer))
	want(t, call(t.Context(), w.Client, "rune@a2a-discover", object{"url": "http://agent.test/any/path"}), `"name":"Old"`)
	reply := call(t.Context(), w.Client, "rune__a2a-send", object{"url": "http://agent.test", "message": `"wet"?`, "session_id": "s1"})
	want(t, reply, `{"state":"completed","text":"dry","task_id":"t1","session_id":"s1","protocol":"0.1"}`)
	w.wantMethods("tasks/send")
	sent := w.requests()[len(w.requests())-1]
	if sent.place != "agent.test/rpc" || !strings.Contains(sent.body, `"message":{"parts":[{"text":"\"wet\"?","type":"text"}],"role":"user"},"sessionId":"s1"`) {
		t.Errorf("sent %+v", sent)
	}
}

func TestWithNoCardEachVersionIsTriedUntilOneIsKnown(t *testing.T) {
	for _, refusal := range []string{unknownMethod, `{"id":null,"error":{"code":-32600,"message":"validation error"}}`} {
		w := newWorld(t, nil, func(w http.ResponseWriter, h heard) {
			if h.method == "tasks/send" {
				fmt.Fprint(w, seedAnswer)
				return
			}
			http.Error(w, refusal, http.StatusBadRequest)
		})
		want(t, w.send(object{"message": "hi"}), `"text":"dry"`)
		w.wantMethods("SendMessage message/send tasks/send")
	}
}

func TestAMessageThatMayHaveArrivedIsNotSentAgain(t *testing.T) {
	status := func(code int) func(http.ResponseWriter, heard) {
		return func(w http.ResponseWriter, _ heard) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		agent func(http.ResponseWriter, heard)
		want  string
	}{
		"a lost connection":  {func(http.ResponseWriter, heard) { panic(http.ErrAbortHandler) }, `"interrupted","message":"the message may have arrived`},
		"a gateway's error":  {status(http.StatusBadGateway), `"interrupted"`},
		"rubbish":            {always("<html>\nhello"), "neither a task nor a message: <html> hello"},
		"too long an answer": {always(strings.Repeat(" ", maxAnswer+1)), "limit of 4096 KiB"},
		"too many parts":     {always(task("completed", `,"artifacts":[{}`+strings.Repeat(",{}", maxObjects)+`]`)), "more than 50000 objects"},
		"the agent's error":  {always(`{"id":"1","error":{"code":-32600,"message":"no beds"}}`), "error -32600: no beds"},
		"no login":           {status(http.StatusUnauthorized), "[[a2a.agents]]"},
		"a move": {func(w http.ResponseWriter, _ heard) {
			w.Header().Set("Location", "/new")
			w.WriteHeader(http.StatusFound)
		}, "302 Found"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil, c.agent)
			want(t, w.send(object{"message": "open the valve"}), c.want)
			w.wantMethods("SendMessage")
		})
	}
}

func TestAPlugInIsToldNotToRepeatWhatArrived(t *testing.T) {
	for answer, code := range map[string]string{task("failed", ""): "interrupted", `{"id":"1","error":{"code":-32603}}`: "interrupted", "": "busy"} {
		w := newWorld(t, cardAt("/rpc"), func(w http.ResponseWriter, _ heard) {
			if answer == "" {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			fmt.Fprint(w, answer)
		})
		_, err := w.SendData(t.Context(), "http://agent.test", []byte("{}"))
		want(t, tools.Failure("", err), `"code":"`+code)
	}
}

func TestPollingOutlastsABadNetwork(t *testing.T) {
	var turn atomic.Int32
	w := newWorld(t, cardAt("/rpc"), func(w http.ResponseWriter, _ heard) {
		switch turn.Add(1) {
		case 1:
			fmt.Fprint(w, task("TASK_STATE_SUBMITTED", ""))
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, task("TASK_STATE_COMPLETED", `,"history":[{"role":"ROLE_AGENT","parts":[{"text":"done"}]}]`))
		}
	})
	want(t, w.send(object{"message": "go"}), `"text":"done"`)
	w.wantMethods("SendMessage GetTask GetTask GetTask")
}

func TestGivingUpCancelsTheTask(t *testing.T) {
	for name, c := range map[string]struct{ message, onCancel, want, methods string }{
		"it stops":          {"go", task("canceled", ""), `"code":"cancelled"`, "SendMessage CancelTask"},
		"it has just ended": {"go", task("completed", ""), `"ok":true`, "SendMessage CancelTask"},
		"it will not stop":  {"go", unknownMethod, `could not be cancelled`, "SendMessage CancelTask GetTask"},
		"it was only seen":  {"", "", `"state":"working"`, "GetTask"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, cardAt("/rpc"), func(w http.ResponseWriter, h heard) {
				if h.method == "CancelTask" {
					fmt.Fprint(w, c.onCancel)
					return
				}
				fmt.Fprint(w, task("working", ""))
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ctx = tools.WithProgress(ctx, func(tools.Progress) { cancel() })
			want(t, call(ctx, w.Client, "a2a_send", object{"url": "http://agent.test", "message": c.message, "task_id": "t1"}), c.want, `"task_id":"t1"`)
			w.wantMethods(c.methods)
		})
	}
}

func TestBadArgumentsReachNoAgent(t *testing.T) {
	w := newWorld(t, nil, always(seedAnswer))
	want(t, w.send(object{"message": " "}), "message is missing")
	want(t, w.send(object{"message": "hi", "cancel": true}), "cancel takes a task_id")
	want(t, w.send(object{"message": "hi", "agent_url": "file:///etc/passwd"}), "does not start with http")
	_, err := w.SendData(t.Context(), "http://agent.test", json.RawMessage(`"`+strings.Repeat("x", maxMessage)+`"`))
	want(t, tools.Failure("", err), "limit of 1024 KiB")
	if len(w.requests()) > 0 {
		t.Errorf("the agent heard %v", w.requests())
	}
}

func TestDataKeepsItsDigits(t *testing.T) {
	const data = `{"serial":18446744073709551615}`
	w := newWorld(t, cardAt("/rpc"), always(task("completed", `,"artifacts":[{"parts":[{"data":`+data+`}]}]`)))
	want(t, w.send(object{"data": json.RawMessage(data)}), data)
	if sent := w.requests()[1].body; !strings.Contains(sent, data) {
		t.Errorf("sent %s", sent)
	}
}

func TestFilesStayInTheirFolderAndReplaceNothing(t *testing.T) {
	w := newWorld(t, cardAt("/rpc"), always(task("completed", `,"artifacts":[{"parts":[
		{"raw":"bmV3","filename":"../../log.txt"}, {"file":{"name":"log.txt","bytes":"-_8"}}, {"raw":"eA==","filename":".."}, {"raw":"*"}]}]`)))
	old := testenv.Write(t, w.Workspace, "in/log.txt", "old")
	want(t, w.send(object{"message": "go", "save_to": "in"}), `"path":"in/log-2.txt"`, `"path":"in/log-3.txt"`, `"path":"in/file"`, "not valid base64")
	for name, content := range map[string]string{"log.txt": "old", "log-2.txt": "new", "log-3.txt": "\xfb\xff"} {
		if got := string(testenv.Read(t, filepath.Join(filepath.Dir(old), name))); got != content {
			t.Errorf("%s has %q", name, got)
		}
	}
	before := len(w.requests())
	want(t, w.send(object{"message": "go", "save_to": "../out"}), "leads out of the workspace")
	if reply := w.send(object{"message": "go", "save_to": "in/log.txt"}); reply.OK || len(w.requests()) != before {
		t.Errorf("the agent was asked, though its files had no place: %+v", reply)
	}
	if _, err := os.Stat(filepath.Join(w.Workspace, "../out")); err == nil {
		t.Error("a folder was made outside the workspace")
	}
}

func TestAnAnswerOutlastsFilesThatCannotBeSaved(t *testing.T) {
	parts := strings.Repeat(`{"raw":"eA=="},`, maxSavedFiles)
	w := newWorld(t, cardAt("/rpc"), always(task("completed", `,"artifacts":[{"parts":[`+parts+`{"raw":"eA=="}]}]`)))
	want(t, w.send(object{"message": "go", "save_to": "in"}), "files were not saved", `"task_id":"t1"`)
}
