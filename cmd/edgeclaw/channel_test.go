package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func (h host) queueMessage(channel, recipient, text string) {
	h.t.Helper()
	h.run("call", "channel_send", "channel="+channel, "recipient="+recipient, "message="+text)
}

// wantParts checks for each part, or for its absence if it starts with "!".
func wantParts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			t.Errorf("want %s in:\n%s", part, text)
		}
	}
}

// hookScript keeps each post as a line of the file "posts".
const hookScript = `#!/bin/sh
printf '%s %s %s %s\n' "$REQUEST_METHOD" "$CONTENT_TYPE" "$HTTP_IDEMPOTENCY_KEY" "$(head -c "$CONTENT_LENGTH")" >>../posts
printf 'Content-Type: text/plain\r\n\r\nok'
`

func TestAWebhookThatBusyboxRefusesIsKeptAndCanBeRetried(t *testing.T) {
	t.Parallel()
	site := t.TempDir()
	h := newHost(t, "[channels.webhook]\nurl = 'http://%s/cgi-bin/hook?key=hush'", testenv.BusyboxSite(t, site))
	h.queueMessage("webhook", "alerts", "dry")
	drain := h.start("channel", "drain")
	if drain.Wait() != 1 {
		t.Error("a drain that delivered nothing succeeded")
	}
	wantParts(t, drain.Output()+h.run("channel", "dead"), "1 refused for good", `"dry"`, "404", "!hush")

	testenv.Must(t, os.Chmod(testenv.Write(t, site, "cgi-bin/hook", hookScript), 0o700))
	h.run("channel", "retry", "--all")
	h.run("channel", "drain")
	h.run("channel", "drain")
	post := strings.SplitN(string(testenv.Read(t, filepath.Join(site, "posts"))), " ", 4)
	body := decode[struct{ ID, Message, Recipient string }](t, []byte(post[3]))
	if got := fmt.Sprint(post[:3], body); got != fmt.Sprintf("[POST application/json %s] {%[1]s dry alerts}", body.ID) {
		t.Errorf("got %q", post)
	}
}

func TestADrainPublishesToMosquittoWithNoDaemon(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	out := broker.Subscribe("edgeclaw/shed/out/soil")
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q", broker.URL())
	h.queueMessage("mqtt", "soil", "first")
	h.queueMessage("mqtt", "soil", "second")
	wantParts(t, h.run("channel", "drain"), "2 delivered")
	wantParts(t, string(out.Next().Payload), `"message":"first"`, `"id":`, `"time":`)
	wantParts(t, string(out.Next().Payload), `"message":"second"`)
}

func TestQueuedMessagesOutlastAKillAndGoWhenTheBrokerIsBack(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q", broker.URL())
	broker.Stop()
	daemon := h.daemon()
	h.queueMessage("mqtt", "soil", "first")
	h.queueMessage("mqtt", "soil", "second")
	h.run("call", "event_publish", "event_type=door")
	daemon.Stop(syscall.SIGKILL)
	broker.Restart()
	out, events := broker.Subscribe("edgeclaw/shed/out/soil"), broker.Subscribe("edgeclaw/shed/event/door")
	h.daemon()
	wantParts(t, string(out.Next().Payload), `"message":"first"`)
	wantParts(t, string(out.Next().Payload), `"message":"second"`)
	wantParts(t, string(events.Next().Payload), `"by":{"origin":"cli"}`)
}

func TestSweepAMessageTooLargeForMosquittoBecomesADeadLetter(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	broker := mosquitto.Start(t, "max_packet_size 2000")
	out := broker.Subscribe("edgeclaw/shed/out/soil")
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q", broker.URL())
	h.queueMessage("mqtt", "soil", strings.Repeat("x", 3000))
	h.queueMessage("mqtt", "soil", "after")
	h.daemon()
	for began := time.Now(); !strings.Contains(h.run("channel", "dead"), "hung up"); time.Sleep(time.Second) {
		if h.queueMessage("mqtt", "other", "passes"); time.Since(began) > 3*time.Minute {
			t.Fatal(h.run("channel", "status"))
		}
	}
	wantParts(t, string(out.Next().Payload), `"message":"after"`)
}

func TestAWorkerSendsAndIsInNobodysWay(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	worker := h.start("channel", "worker")
	worker.Await("waiting for messages")
	h.queueMessage("console", "stdout", "by-worker")
	worker.Await("by-worker")
	daemon := h.daemon()
	h.queueMessage("console", "stdout", "by-daemon")
	daemon.Await("by-daemon")
	worker.Await("standing by")
	daemon.Stop(syscall.SIGTERM)
	h.queueMessage("console", "stdout", "by-worker-again")
	worker.Await("by-worker-again")
	if worker.Stop(syscall.SIGTERM) != 0 || strings.Count(worker.Output(), `"message":`) != 2 {
		t.Error("the worker failed, or repeated a message")
	}
}

func TestChannelsFollowAReloadAndKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	forms := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		form, _ := io.ReadAll(r.Body)
		forms <- string(form)
		fmt.Fprint(w, `{"status":1}`)
	}))
	defer server.Close()
	h := newHost(t, "[channels.pushover]\nurl = %q\ntoken_env = 'NOT_SET_ANYWHERE'", server.URL)
	command := h.command("run")
	command.Env = append(command.Env, "PUSHOVER_TOKEN=hushtoken", "PUSHOVER_USER_KEY=hushuser")
	daemon := testenv.Start(t, command)
	daemon.Await("edgeclaw is running")
	wantParts(t, h.run("call", "pushover", "message=dry"), "queued", "is not set")
	testenv.Write(t, h.home, "config.toml", fmt.Sprintf("[outbox]\nmax_messages = 77\n[channels.pushover]\nurl = %q", server.URL))
	daemon.Signal(syscall.SIGHUP)
	daemon.Until("the notification", func() bool { return len(forms) > 0 })
	wantParts(t, <-forms, "message=dry", "token=hushtoken", "user=hushuser")
	wantParts(t, h.run("call", "outbox_status"), `"messages": 77`)
	wantParts(t, h.run("call", "shell", "command=env"), "PATH=", "!hush")
	daemon.Stop(syscall.SIGTERM)
	if strings.Contains(daemon.Output()+string(testenv.Read(t, filepath.Join(h.home, "edgeclaw.db"))), "hush") {
		t.Error("a secret is in the log or the state")
	}
}
