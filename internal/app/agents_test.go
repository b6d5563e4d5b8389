package app

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestASpawnedAgentHasItsOwnPromptToolsAndSession(t *testing.T) {
	c := newCrew(t, "")
	c.ok("agent_spawn", `{"name": "Pump Expert", "system_prompt": "You know pumps.", "tools": ["fs_read", "GLOB_*", "nothing_*"]}`,
		`"id":"pump-expert"`, `"status":"running"`, "works without nothing_*")
	c.ok("agent_spawn", `{"agent_id": "mute", "tools": []}`)
	c.has(c.send("pump expert", "the pump is blue", model.Call("glob_search", `{"pattern": "*"}`)), `"tool_name":"glob_search"`)
	c.saw("You know pumps.")
	if shown := c.lastRequest().ToolNames(); !slices.Contains(shown, "file_read") || slices.Contains(shown, "file_write") {
		t.Errorf("it was shown %v", shown)
	}
	c.send("mute", "hello")
	c.saw("!pump", `!"tools"`)

	c = c.restarted()
	c.send("PUMP-EXPERT", "what colour?")
	c.saw("You know pumps.", "the pump is blue")
	c.ok("session_list", `{}`, `"agent:pump-expert"`)
	c.ok("rune@agent-find", `{"query": "EXP"}`, `"count":1`, "!mute")
	c.ok("rune__agent-list", `{}`, `"count":2`)
}

func TestSpawningAgainChangesNothing(t *testing.T) {
	c := newCrew(t, "")
	c.ok("agent_spawn", `{"agent_id": "a", "system_prompt": "first"}`)
	c.ok("agent_spawn", `{"agent_id": "A", "system_prompt": "second"}`, `"first"`, "unchanged")
	c.ok("agent_spawn", `{"name": "Big Bee", "system_prompt": "first"}`, `"id":"big-bee"`)
	c.ok("agent_spawn", `{"name": "Big Bee", "system_prompt": "first"}`, `"id":"big-bee"`)
	c.ok("agent_spawn", `{"name": "Big Bee", "system_prompt": "second"}`, `"id":"big-bee-2"`)
	c.fails("agent_send", sendArguments("big bee", "hi"), tools.InvalidArgs, "big-bee, big-bee-2")
	c.fails("agent_send", sendArguments("big-be", "hi"), tools.NotFound, `did you mean "big-bee"`)
	c.fails("agent_send", sendArguments("a", " "), tools.InvalidArgs, "blank")
	c.fails("agent_spawn", `{"agent_id": "hand:coder"}`, tools.InvalidArgs, "hand_activate")
	c.fails("agent_spawn", `{"agent_id": "mqtt/a"}`, tools.InvalidArgs, "not a valid name")
	c.fails("agent_spawn", `{"tools": ["["]}`, tools.InvalidArgs, "glob")
	c.fails("agent_spawn", `{"manifest": ""}`, tools.InvalidArgs, "empty")
	c.fails("agent_spawn", fmt.Sprintf(`{"system_prompt": %q}`, strings.Repeat("a", 9000)), tools.TooLarge, "8192")
}

func TestManifestsMakeRealAgents(t *testing.T) {
	c := newCrew(t, "[[agents]]\nname = 'expert'\nmodel = 'big'")
	c.ok("rune@agent-spawn", fmt.Sprintf(`{"manifest": %q}`, "name: a\ninstructions: Be a.\ndefault_model: big\nmax_steps: 1\ntoolset: [rune@file-read]\ntimeout_ms: 5"),
		`"ignored":["timeout_ms"]`)
	c.model.Add(model.Call("file_read", `{"path": "a"}`), model.Call("file_read", `{"path": "b"}`))
	c.fails("rune@agent-send", sendArguments("a", "go"), "round_limit")
	c.saw(`"model":"big"`, "Be a.")

	c.ok("agent_spawn", fmt.Sprintf(`{"name": "b", "manifest_toml": %q}`, "name = 'x'\n[model]\nmodel = 'gpt-4o'\nsystem_prompt = 'Be b.'"),
		`"name":"b"`, "so it uses the main one")
	c.send("b", "go")
	c.saw(`"model":"main"`, "Be b.")
	c.ok("agent_spawn", `{"manifest": "name: c\nmax_steps: 99"}`, `"max_rounds":10`)
}

func TestASpawnedAgentNamesNoServerAndNoKey(t *testing.T) {
	c := newCrew(t, "")
	c.fails("agent_spawn", `{"model": "http://127.0.0.1:1/v1"}`, tools.NotFound, "use one of: main")
	c.fails("agent_spawn", `{"base_url": "http://127.0.0.1:1/v1"}`, tools.InvalidArgs)
	c.fails("agent_spawn", `{"manifest_toml": "name = 'a'\n[model]\napi_key = 'sk-hush'"}`, tools.InvalidArgs, "[[agents]]", "!sk-hush")
	c.ok("audit_list", `{}`, "!sk-hush")
}

func TestAKillStopsTheTurnAndForgets(t *testing.T) {
	c := newCrew(t, "")
	c.ok("agent_spawn", `{"agent_id": "a"}`)
	c.send("a", "the code is 4711")
	c.as(tools.Config).send("a", "from a job")
	_, reply := c.start("agent_send", sendArguments("a", "think"), model.Hang())
	c.ok("rune@agent-kill", `{"agent_id": "a"}`, `"ok":true`, `"killed":true`, `"turns_stopped":1`)
	if failure := (<-reply).Error; failure == nil || failure.Code != tools.Cancelled || !strings.Contains(failure.Message, "killed") {
		t.Errorf("the turn ended with %+v", failure)
	}
	c.ok("session_list", `{}`, "!agent:a")
	c.ok("agent_list", `{}`, `"status":"killed"`, "killed_at")
	c.ok("agent_spawn", `{"agent_id": "namesake", "name": "A"}`)
	c.ok("agent_kill", `{"agent_id": "a"}`, `"killed":false`)
	c.fails("agent_send", sendArguments("a", "hello"), tools.NotFound, "was killed")

	c.ok("agent_spawn", `{"agent_id": "a"}`, `"running"`)
	c.has(c.send("a", "what code?", model.Call("agent_kill", `{"agent_id": "a"}`)), "cannot be killed from here")
	c.saw("!4711")
}

func TestAgentsAreBoundedInNumberForEachOrigin(t *testing.T) {
	c := newCrew(t, "[policy.mqtt]\nallow = ['write']")
	c.daemon.store.NoSync = true
	remote := c.as(tools.MQTT)
	for i := range 16 {
		remote.ok("agent_spawn", fmt.Sprintf(`{"agent_id": "a%d"}`, i))
	}
	remote.fails("agent_spawn", `{"agent_id": "more"}`, tools.TooLarge, "agent_kill")
	remote.fails("hand_activate", `{"hand_id": "coder"}`, tools.TooLarge)
	c.ok("agent_spawn", `{"agent_id": "more"}`)
	for i := range 40 {
		remote.ok("agent_kill", fmt.Sprintf(`{"agent_id": "a%d"}`, i))
		remote.ok("agent_spawn", fmt.Sprintf(`{"agent_id": "a%d"}`, i+16))
	}
	remote.ok("agent_list", `{}`, `"count":32`, `"a24"`, `!"a23"`)
}

func TestAgentsNestFourDeep(t *testing.T) {
	c := newCrew(t, "")
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		c.ok("agent_spawn", fmt.Sprintf(`{"agent_id": %q}`, id))
	}
	c.model.Add(sendTo("a", "1"), sendTo("b", "2"), sendTo("c", "3"), sendTo("d", "4"), sendTo("e", "5"))
	c.model.Add(slices.Repeat([]model.Step{model.Say("done")}, 5)...)
	c.ok("prompt", `{"prompt": "go"}`, `"text":"done"`)
	c.has(string(c.model.Requests()[5].Body), "nested 4 deep")
}

func TestAgentsThatAskEachOtherDoNotDeadlock(t *testing.T) {
	c := newCrew(t, "")
	c.ok("agent_spawn", `{"agent_id": "a"}`)
	c.ok("agent_spawn", `{"agent_id": "b"}`)
	c.send("a", "ask b", sendTo("b", "ask a"), sendTo("a", "well?"), model.Say("it would not"))
	c.has(string(c.model.Requests()[2].Body), "a is waiting for this answer")

	// Each is asked from outside, so neither is within the other's turn.
	release, reply := c.start("agent_send", sendArguments("a", "ask b again"), sendTo("b", "hello"))
	c.has(c.send("b", "ask a again", sendTo("a", "hello")), "a is answering another message")
	c.model.Add(model.Say("free now"), model.Say("done"))
	release()
	c.has(string((<-reply).Result), "free now")
}
