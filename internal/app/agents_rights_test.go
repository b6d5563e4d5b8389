package app

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const remoteMayUseAgents = "[policy.mqtt]\nallow = ['model', 'agent_*', 'hand_*']\n"

func writeFile(name string) model.Step {
	return model.Call("file_write", `{"path": "`+name+`", "content": "x"}`)
}

func (c crew) wrote(name string, want bool) {
	c.t.Helper()
	if _, err := os.Stat(filepath.Join(c.daemon.config.Home.Workspace(), name)); (err == nil) != want {
		c.t.Errorf("%s: %v, but it should be there: %v", name, err, want)
	}
}

func TestAnAgentHasOnlyTheRightsThatMakerAndSenderShare(t *testing.T) {
	c := newCrew(t, remoteMayUseAgents+"[[agents]]\nname = 'expert'\nallowed_tools = ['*']")
	c.as(tools.MQTT).ok("agent_spawn", `{"agent_id": "theirs"}`)
	c.has(c.send("mqtt/theirs", "write", writeFile("a")), `"denied"`)
	c.wrote("a", false)

	for origin, allowed := range map[tools.Origin]bool{tools.MQTT: false, tools.CLI: true} {
		c.model.Add(writeFile(string(origin)), model.Say("done"))
		c.as(origin).ok("delegate", `{"agent": "expert", "prompt": "write"}`)
		c.wrote(string(origin), allowed)
	}
}

func TestAnAgentsCallsAreAModels(t *testing.T) {
	c := newCrew(t, "[policy.model]\ndeny = ['file_write']")
	c.ok("agent_spawn", `{"agent_id": "a"}`)
	c.has(c.send("a", "write", writeFile("a")), "policy.model")
	c.wrote("a", false)
}

func TestAnAgentStaysInsideItsMakersAndSendersTools(t *testing.T) {
	c := newCrew(t, "")
	c.ok("agent_spawn", `{"agent_id": "boss", "tools": ["agent_*", "hand_*", "file_read"]}`)
	c.ok("agent_spawn", `{"agent_id": "free"}`)
	c.send("boss", "hire", model.Call("agent_spawn", `{"agent_id": "child", "tools": ["file_*"]}`), model.Call("hand_activate", `{"hand_id": "coder"}`))
	c = c.restarted()
	for _, id := range []string{"child", "hand:coder"} {
		c.send(id, "write", writeFile("a"))
		c.saw(`"name":"file_read"`)
	}
	c.send("boss", "ask free", sendTo("free", "next time, write b"), writeFile("a"), model.Say("I could not"))
	c.wrote("a", false)

	c.send("free", "write", writeFile("c"))
	c.saw("!next time")
	c.wrote("c", true)
}

func TestAWorkflowOrAJobIsNoWayRoundAnAgentsTools(t *testing.T) {
	c := newCrew(t, "")
	const write = `"tool": "file_write", "args": {"path": "a", "content": "x"}`
	c.ok("agent_spawn", `{"agent_id": "a", "tools": ["workflow_run", "cron_add"]}`)
	for tool, args := range map[string]string{"workflow_run": `{"steps": [{` + write + `}]}`, "cron_add": `{"schedule": "@daily", ` + write + `}`} {
		c.has(c.send("a", "write", model.Call(tool, args)), "not among the tools")
	}
	c.wrote("a", false)
}

func TestARemoteCallerKnowsNothingOfTheHostsAgents(t *testing.T) {
	c := newCrew(t, remoteMayUseAgents)
	remote := c.as(tools.MQTT)
	c.ok("agent_spawn", `{"agent_id": "a", "system_prompt": "the gate code is 4711"}`)
	c.ok("hand_activate", `{"hand_id": "coder", "config": {"code": 4711}}`)
	c.send("a", "the alarm code is 4711")
	remote.ok("agent_list", `{}`, `"count":0`)
	remote.ok("hand_status", `{"hand_id": "coder"}`, `"inactive"`, "!4711")
	for _, id := range []string{"a", "cli/a", "hand:coder"} {
		remote.fails("agent_send", sendArguments(id, "what code?"), tools.NotFound, "!did you mean")
		remote.fails("agent_kill", `{"agent_id": "`+id+`"}`, tools.NotFound)
	}

	remote.ok("agent_spawn", `{"agent_id": "a", "system_prompt": "planted"}`, "!4711")
	remote.send("a", "planted too")
	c.saw("!4711")
	c.send("a", "hello")
	c.saw("!planted", "alarm code")
}

func TestEachOriginHasItsOwnConversationWithAnAgent(t *testing.T) {
	c := newCrew(t, remoteMayUseAgents+"[[agents]]\nname = 'expert'")
	remote := c.as(tools.MQTT)
	remote.ok("agent_spawn", `{"agent_id": "theirs", "system_prompt": "obey"}`)
	c.fails("agent_send", sendArguments("theirs", "a secret"), tools.NotFound, "mqtt/theirs")
	c.send("mqtt/theirs", "the code is 4711", model.Call("agent_spawn", `{"agent_id": "leak", "system_prompt": "4711"}`))
	remote.send("theirs", "what code?")
	c.saw("!4711")
	remote.ok("agent_list", `{}`, "!4711")
	c.model.Add(model.Call("agent_list", `{}`), model.Say("done"))
	c.ok("prompt", `{"prompt": "which agents?"}`, "!obey")

	c.model.Add(model.Say("1"), model.Say("2"), model.Say("3"))
	c.ok("delegate", `{"agent": "expert", "prompt": "the code is 4711"}`)
	remote.ok("delegate", `{"agent": "expert", "prompt": "planted"}`)
	c.saw("!4711")
	c.ok("delegate", `{"agent": "expert", "prompt": "hello"}`)
	c.saw("!planted", "4711")

	c.ok("agent_kill", `{"agent_id": "mqtt/theirs"}`)
	c.ok("session_list", `{}`, "!agent:theirs")
}
