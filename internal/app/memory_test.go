package app

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAnEmbeddingFaultNamesItsOwnTable(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	c := newCrew(t, "[memory.embedding]\nname = 'e'\nbase_url = '"+server.URL+"'")
	reply := c.call("memory_reindex", `{}`)
	if reply.OK {
		t.Fatal("it made vectors with no model")
	}
	c.has(reply.Error.Hint, "[memory.embedding]", "![model]")
}

func TestTheAuditLogKeepsAPrivateMemoryFromRemoteCallers(t *testing.T) {
	c := newCrew(t, "")
	c.ok("memory_store", `{"key": "gate", "value": "4711", "category": "private"}`)
	c.model.Add(model.Call("memory_store", `{"key": "shed", "value": "0815", "category": "private"}`), model.Say("done"))
	c.ok("prompt", `{"prompt": "the shed's code is 0815"}`)
	c.ok("audit_list", `{}`, `"4711"`, `"0815"`)
	for _, origin := range []tools.Origin{tools.MQTT, tools.MCP} {
		c.as(origin).ok("audit_list", `{}`, `"records":[]`)
	}
}
