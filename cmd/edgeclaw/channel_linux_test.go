package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestAWebhookOverHTTPSWaitsForACertificateThatItTrusts(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 8)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- r.Header.Get("Authorization") + " " + string(body)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	h := newHost(t, "[channels.webhook]\nurl = '%s/hush'\ntoken = 'hush'", server.URL)
	h.queueMessage("webhook", "alerts", "dry")
	drain := h.start("channel", "drain")
	if drain.Wait() != exitFailed || len(posts) > 0 {
		t.Fatal("the message went to a server that nobody vouches for")
	}
	wantParts(t, drain.Output(), "1 still waiting", "unknown authority", "SSL_CERT_FILE", "!hush")

	trusting := h.command("channel", "drain")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	trusting.Env = append(trusting.Env, "SSL_CERT_FILE="+testenv.Write(t, h.home, "ca.pem", authority))
	if testenv.Start(t, trusting).Wait() != 0 || len(posts) != 1 {
		t.Fatalf("%d posts were made", len(posts))
	}
	wantParts(t, <-posts, "Bearer hush ", `"message":"dry"`)
}

func TestAFullDiskRefusesNewMessagesAndStillDeliversTheOld(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	posts := make(chan []byte, 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); up.Load() {
			posts <- body
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	folder, _ := smallDisk(t)
	testenv.Write(t, folder, "config.toml", fmt.Sprintf("[channels.webhook]\nurl = %q", server.URL))
	h := host{t, folder}
	daemon := h.daemon()
	var queued []string
	for {
		if len(queued) == 5 {
			fillDisk(t, folder)
		}
		reply := h.viaSocket("channel_send", fmt.Sprintf(`{"channel":"webhook","recipient":"a","message":%q}`, strings.Repeat("x", 20_000)))
		if !reply.OK {
			wantParts(t, reply.Error.Message, "the disk is full")
			break
		}
		queued = append(queued, result[map[string]string](t, reply)["message_id"])
	}
	wantParts(t, h.run("channel", "status"), fmt.Sprintf("Waiting: %d.", max(len(queued), 5)))
	drain := h.start("channel", "drain")
	drain.Wait()
	wantParts(t, drain.Output(), "the disk is full")
	daemon.Stop(syscall.SIGKILL)

	fillDisk(t, folder)
	up.Store(true)
	daemon = h.daemon()
	daemon.Until("all to be delivered", func() bool { return len(posts) >= len(queued) })
	daemon.Stop(syscall.SIGTERM)
	daemon = h.daemon() // which must repeat none
	testenv.Must(t, os.Remove(filepath.Join(folder, "filler")))
	queued = append(queued, result[map[string]string](t, h.viaSocket("channel_send", `{"channel":"webhook","recipient":"a","message":"x"}`))["message_id"])
	daemon.Until("the last", func() bool { return len(posts) >= len(queued) })
	for i, want := range queued {
		if got := decode[struct{ ID string }](t, <-posts).ID; got != want {
			t.Fatalf("post %d of %d is %s, want %s", i, len(queued), got, want)
		}
	}
}
