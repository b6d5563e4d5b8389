package a2a

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestRealSDKAgentInEachVersionAndBinding(t *testing.T) {
	server := testenv.Start(t, exec.Command(testenv.SDKPython(t), "testdata/agent.py"))
	server.Await(" now")
	base := regexp.MustCompile(`serving (\S+) now`).FindStringSubmatch(server.Output())[1]
	for path, version := range map[string]string{"rpc-1.0": v10, "rpc-0.3": v03, "rest-1.0": v10, "rest-0.3": v03, "bare/a2a": v10} {
		t.Run(path, func(t *testing.T) {
			client, address := &Client{Workspace: t.TempDir()}, base+"/"+path
			var notes []string
			ctx := tools.WithProgress(t.Context(), func(p tools.Progress) { notes = append(notes, p.Stage+" "+p.Note) })
			send := func(args object) tools.Reply {
				args["agent_url"], args["allow_private"] = address, true
				return call(ctx, client, "a2a_send", args)
			}
			card := call(ctx, client, "a2a_discover", object{"url": address, "allow_private": true})
			if strings.HasPrefix(path, "bare") {
				want(t, card, "no agent card")
			} else {
				want(t, card, `"name":"Gardener"`, "Waters a bed.")
			}

			hello := want(t, send(object{"message": `hello "é"`}), `"text":"hello \"é\" to you"`, `"message_id"`, `"protocol":"`+version)
			want(t, send(object{"message": "hello", "session_id": hello.Session}), `"session_id":"`+hello.Session+`"`)

			want(t, send(object{"message": "report", "save_to": "in"}), `"state":"completed"`, `"text":"soil is 41"`, `"data":{"wet":true}`,
				`"path":"in/log.bin"`, `"url":"https://example.org/bed.jpg"`)
			if got := string(testenv.Read(t, filepath.Join(client.Workspace, "in/log.bin"))); got != "\x00\xff\xfe log" {
				t.Errorf("the file has %q", got)
			}
			if !slices.Contains(notes, "working measuring") {
				t.Errorf("progress was %q", notes)
			}

			asked := want(t, send(object{"message": "water"}), `"state":"input-required"`, `"text":"which bed?"`)
			want(t, send(object{"message": "beans", "task_id": asked.Task}), `"state":"completed"`, `"text":"watered beans"`, asked.Session)

			want(t, send(object{"message": "fail"}), `"code":"failed"`, "ended as failed: the pump is dry")
			want(t, send(object{"task_id": "none"}), `"ok":false`, "not found")

			late := want(t, send(object{"message": "forever", "timeout_seconds": 1}), `"code":"timeout"`, "its task was cancelled")
			want(t, send(object{"task_id": late.Task}), "ended as canceled")
			started := want(t, send(object{"message": "forever", "wait": false}), `"ok":true`)
			want(t, send(object{"task_id": started.Task, "cancel": true}), `"ok":true`, `"state":"canceled"`)

			got, err := client.SendData(ctx, address, []byte(`{"bed":"beans"}`))
			if err != nil || strings.ReplaceAll(string(got), " ", "") != `{"got":[{"bed":"beans"}]}` {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}
