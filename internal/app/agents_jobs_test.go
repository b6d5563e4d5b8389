package app

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAJobsPromptGoesToItsAgent(t *testing.T) {
	c := newCrew(t, "[policy.mqtt]\nallow = ['write', 'model']\n[[agents]]\nname = 'expert'\nsystem_prompt = 'You know chips.'")
	c.ok("agent_spawn", `{"agent_id": "b1", "name": "Bob", "system_prompt": "You mind pumps."}`)
	c.ok("agent_spawn", `{"agent_id": "bobby", "name": "b1"}`)
	c.ok("agent_spawn", `{"agent_id": "gone"}`)
	c.ok("agent_kill", `{"agent_id": "gone"}`)
	for _, test := range []struct {
		origin             tools.Origin
		agent, reply, told string
	}{
		{tools.CLI, "B1", `"agent_id":"b1"`, "You mind pumps."},
		{tools.CLI, " bob", `"tool":"agent_send"`, "You mind pumps."},
		{tools.CLI, "Expert", `"tool":"delegate"`, "You know chips."},
		{tools.CLI, "bo", `there is no agent \"bo\"`, "!You mind"},
		{tools.CLI, "gone", `there is no agent \"gone\"`, "!You mind"},
		{tools.MQTT, "b1", `there is no agent \"b1\"`, "!You mind"},
	} {
		c := c.as(test.origin)
		c.ok("schedule_create", `{"id": "j", "description": "Report", "schedule": "daily", "agent_id": "`+test.agent+`"}`, test.reply)
		c.model.Add(model.Say("all well"))
		c.ok("cron_run", `{"job_id": "j"}`, "all well")
		c.saw("Report", test.told)
		c.ok("cron_remove", `{"job_id": "j"}`)
	}
	c.ok("agent_spawn", `{"agent_id": "b2", "name": "Bob"}`)
	c.fails("cron_add", `{"schedule": "daily", "prompt": "hi", "agent": "bob"}`, tools.InvalidArgs, "b1, b2")
	c.ok("cron_add", `{"schedule": "daily", "tool": "task_list", "agent": "b1"}`, "no prompt")
}
