package app

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

// plugIn writes descriptors by their names, and has the daemon take them on.
func (c crew) plugIn(descriptors map[string]string) {
	for name, text := range descriptors {
		testenv.Write(c.t, c.daemon.config.Home.Plugins(), name+".yaml", "name: "+name+"\n"+text)
	}
	_, _, err := c.daemon.reload(func() (*config.Config, error) { return c.daemon.config, nil })
	testenv.Must(c.t, err)
}

func TestPlugInsComeAndGoAtAReload(t *testing.T) {
	c := newCrew(t, "[policy.mqtt]\nallow = ['plugin_save']")
	c.plugIn(map[string]string{
		"save": "runtime: builtin\nmodule: rune@file-write", "show": "runtime: builtin\nmodule: rune__file-read", "bad": "runtime: wsam",
	})
	c.ok("plugin_save", `{"path": "note", "content": "wet"}`)
	c.as(tools.MQTT).ok("plugin_show", `{"path": "note"}`, "wet")
	c.as(tools.MQTT).fails("plugin_save", `{"path": "note", "content": "dry"}`, tools.Denied, "write")
	c.fails("plugin_bad", `{}`, tools.Unavailable, "bad.yaml line 2", `"wasm"`)

	folder := c.daemon.config.Home.Plugins()
	testenv.Must(t, os.Rename(folder+"/save.yaml", folder+"/save.yaml.off"))
	testenv.Write(t, folder, "clock.yaml", "name: rune@system-time")
	c.has(fmt.Sprint(c.daemon.pluginFindings(t.Context())), "ok plugin_system-time, plugin_show", "fault "+folder+"/bad.yaml line 2", "plugin_system-time is newer")
	c.plugIn(nil)
	c.fails("plugin_save", `{}`, tools.UnknownTool)
	c.ok("plugin_system-time", `{}`, "iso8601")
}

func TestAJobsBrokenPlugInDoesNotStopTheDaemon(t *testing.T) {
	home := config.Home(t.TempDir())
	testenv.Write(t, home.Plugins(), "soil.yaml", "name: soil\nmodule: gone.py")
	testenv.Write(t, home.Plugins(), "air.yaml", "name: air\nmodule: air.py")
	testenv.Write(t, home.Plugins(), "air.py", "")
	settings, err := config.Parse(home, home.Config(), []byte("sandbox.backend = 'none'\n[[cron]]\nname = 'a'\nschedule = '@daily'\ntool = 'plugin_soil'"))
	testenv.Must(t, err)
	daemon, err := OpenDaemon(t.Context(), settings, Options{})
	testenv.Must(t, err)
	defer daemon.Close()
	crew{t: t}.has(fmt.Sprint(daemon.pluginFindings(t.Context())), "soil.yaml line 2", "the capabilities of plugin_air cannot be enforced")
	if off := fmt.Sprint(doctor.SwitchedOff(daemon.toolsBesideBrokenPlugIns)(t.Context())); strings.Contains(off, "plugin_soil") || !strings.Contains(off, "prompt") {
		t.Errorf("doctor has as switched off: %s", off)
	}
}

func TestABuiltinKeepsToTheCapabilitiesThatItLists(t *testing.T) {
	c := newCrew(t, "")
	builtin := func(module, list string) string {
		return "runtime: builtin\nmodule: " + module + "\ncapabilities: " + list
	}
	c.plugIn(map[string]string{
		"clock": builtin("system_time", "[]"), "save": builtin("file_write", "[filesystem]"), "show": builtin("file_read", "[filesystem]"),
		"blind": builtin("file_read", "[network]"), "mute": builtin("file_write", "[]"), "run": builtin("shell", "[]"),
		"offline": builtin("web_fetch", "[filesystem]"), "online": builtin("web_fetch", "[network]"),
		"ask": builtin("prompt", "[network]"), "later": builtin("cron_add", "[filesystem]"),
		"near": "runtime: agent\nagent_ref: local://minder\ncapabilities: [network]",
		"far":  "runtime: agent\nagent_ref: http://127.0.0.1/a\ncapabilities: []",
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "frost") }))
	defer server.Close()
	page := `{"allow_private": true, "url": "` + server.URL + `"`

	c.ok("plugin_clock", `{}`, "iso8601")
	c.ok("plugin_save", `{"path": "note", "content": "wet"}`)
	c.fails("plugin_mute", `{"path": "note", "content": "dry"}`, tools.Denied, "lacks filesystem")
	c.ok("plugin_show", `{"path": "note"}`, "wet")
	c.fails("plugin_blind", `{"path": "note"}`, tools.Denied, "lacks filesystem", "file_read")
	c.fails("plugin_run", `{"command": "cat note"}`, tools.Denied, "lacks filesystem")
	c.ok("plugin_online", page+`}`, "frost")
	c.fails("plugin_online", page+`, "save_as": "page"}`, tools.Denied, "lacks filesystem")
	c.fails("plugin_offline", page+`}`, tools.Denied, "lacks network")
	c.fails("plugin_ask", `{"prompt": "Read the note."}`, tools.Denied, "lacks filesystem")
	c.fails("plugin_later", `{"name": "a", "schedule": "@daily", "tool": "system_time"}`, tools.Denied, "lacks network")
	c.fails("plugin_near", `{}`, tools.Unavailable, "near.yaml line 4", "add filesystem to")
	c.fails("plugin_far", `{}`, tools.Unavailable, "far.yaml line 4", "add network to")
}

func TestAPlugInAsksOneOfOurAgents(t *testing.T) {
	const patient = "runtime: agent\ntimeout_ms: 120000\n"
	c := newCrew(t, "[policy.mqtt]\nallow = ['plugin_*']\n[[agents]]\nname = 'Expert'\nsystem_prompt = 'You read datasheets.'")
	c.plugIn(map[string]string{"expert": patient + "agent_ref: local://expert", "minder": patient + "agent_ref: local://minder\nmax_depth: 1"})

	c.model.Add(model.Say("3.3 V"))
	c.ok("plugin_expert", `{"message": "What supply?"}`, `"text":"3.3 V"`)
	c.saw("You read datasheets.", `"What supply?"`)
	c.as(tools.MQTT).fails("plugin_expert", `{"message": "And for me?"}`, tools.Denied, "delegate", "model")

	c.fails("plugin_minder", `{"pin": 4}`, tools.NotFound, `no agent "minder"`)
	c.ok("agent_spawn", `{"name": "minder", "tools": ["plugin_*", "delegate"]}`)
	c.model.Add(model.Call("plugin_minder", `{"message": "again"}`), model.Say("done"))
	c.ok("plugin_minder", `{"pin": 4}`, `"text":"done"`)
	c.saw(`{\"pin\":4}`, "agent_send is not among the tools")
}

func TestAgentPlugInsNestOnlyToTheirDepth(t *testing.T) {
	c := newCrew(t, "")
	c.plugIn(map[string]string{"minder": "runtime: agent\ntimeout_ms: 120000\nagent_ref: local://minder\nmax_depth: 1"})
	c.ok("agent_spawn", `{"name": "minder", "tools": ["plugin_*", "agent_send"]}`)
	c.model.Add(model.Call("plugin_minder", `{"message": "again"}`), model.Say("done"))
	c.ok("plugin_minder", `{"message": "go"}`, `"text":"done"`)
	c.saw("max_depth of 1")
}

func TestAPlugInAsksARealSDKAgent(t *testing.T) {
	server := testenv.Start(t, exec.Command(testenv.SDKPython(t), "../extend/a2a/testdata/agent.py"))
	server.Await(" now")
	base := regexp.MustCompile(`serving (\S+) now`).FindStringSubmatch(server.Output())[1]
	c := newCrew(t, "")
	c.plugIn(map[string]string{"gardener": "runtime: agent\ntimeout_ms: 120000\nagent_ref: " + base + "/bare/a2a"})
	c.ok("plugin_gardener", `{"bed": "beans"}`, `{"got":[{"bed":"beans"}]}`)
	c.as(tools.MQTT).fails("plugin_gardener", `{}`, tools.Denied, "net")
}
