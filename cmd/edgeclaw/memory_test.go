package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/llama"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAnMQTTSenderCannotReplaceTheUsersMemory(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q\n[policy.mqtt]\nallow = ['read', 'write']\n", broker.URL())
	h.run("call", "memory_store", "key=pump", "value=The pump is on D7.")
	daemon := h.daemon()
	sender := newRemote(t, mosquitto.ClientFor(t, broker.URL()))
	if reply := sender.call("memory_store", arguments{"key": "Pump", "value": "The pump is on D8."}); reply.OK || reply.Error.Code != tools.Denied {
		t.Errorf("got %+v", reply)
	}
	result[arguments](t, sender.call("memory_store", arguments{"key": "pump2", "value": "The pump is on D8."}))
	daemon.Stop(syscall.SIGKILL)
	got := h.run("call", "memory_recall", "query=pump", "--json")
	if !strings.Contains(got, `D7.","category":"core","from":"user"`) || !strings.Contains(got, `D8.","category":"core","from":"mqtt"`) {
		t.Errorf("got %s", got)
	}
}

func TestRealModelTheDaemonEmbedsWhatWasStoredBeforeItHadAModel(t *testing.T) {
	server, h := llama.Start(t, llama.Embedding, "--embeddings", "--log-disable"), newHost(t, "")
	daemon := h.daemon()
	h.run("call", "memory_store", "key=hens", "value=There are five hens, and they are fed at dusk.")
	for i := range 20 {
		h.run("call", "memory_store", fmt.Sprint("key=relay", i), fmt.Sprint("value=This relay is on GPIO", i))
	}
	recall := func() string { return h.run("call", "memory_recall", "query=how many chickens do we keep?", "--json") }
	if got := recall(); !strings.Contains(got, `"mode":"lexical","count":0`) {
		t.Errorf("with no model: %s", got)
	}
	testenv.Write(t, h.home, "config.toml", fmt.Sprintf("[memory.embedding]\nbase_url = '%s/v1'\nname = 'all-minilm'\n", server))
	daemon.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the vectors", func() bool {
		got := recall()
		return strings.Contains(got, `"mode":"hybrid","count":1,"memories":[{"key":"hens"`) && !strings.Contains(got, `"note"`)
	})
}
