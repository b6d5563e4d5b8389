package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/extend/skills"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

// skillCall checks that the reply's JSON has each phrase.
func (p prompted) skillCall(who tools.Principal, tool, args string, phrases ...string) {
	p.t.Helper()
	reply := string(jsontext.Of(p.registry.Call(p.t.Context(), who, tools.Request{Tool: tool, Args: []byte(args)})))
	for _, phrase := range phrases {
		if !strings.Contains(reply, phrase) {
			p.t.Errorf("%s %s: %q is not in %s", tool, args, phrase, reply)
		}
	}
}

var skillOwner = tools.Principal{Origin: tools.CLI}

func (p prompted) installExampleSkills() {
	folder, err := filepath.Abs("../../examples/skills")
	testenv.Must(p.t, err)
	p.skillCall(skillOwner, "skills_install", fmt.Sprintf(`{"source":%q,"all":true}`, folder), `"name":"serial-log"`, `"name":"tasmota-plug"`)
}

func TestTheExampleSkillsRun(t *testing.T) {
	plug := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Method, " ", r.URL.Path, " ", r.URL.Query().Get("cmnd"))
	}))
	defer plug.Close()
	t.Setenv("PLUG_HOST", plug.Listener.Addr().String())
	app := withScript(t, `[skills]
private_hosts = ["127.0.0.1"]
env = { tasmota-plug = ["PLUG_HOST"] }
[shell]
allowed_commands = ["awk", "grep"]
[policy.mqtt]
allow = ["net"]`)
	app.installExampleSkills()
	testenv.Write(t, app.config.Home.Workspace(), "it's a.log", "Boot v2\r\nT=21.5°C soil: 600\r\npump on\r\n\xff\xfeT=999\r\nBoot v2\r\nT=-127 soil: 600\r\n{\"soil\": 600}\r\n")
	app.skillCall(skillOwner, "skill_serial_log_summary", `{"file":"it's a.log"}`, `lines 7, starts 2, garbled 1\n`,
		`T: 2 readings, -127 to 21.5, mean -52.75, last -127\n`, `soil: 3 readings, 600 to 600, mean 600, last 600, never changes\n`)
	app.skillCall(skillOwner, "skill_serial_log_before", `{"file":"it's a.log","text":"Boot","lines":2}`, `3-pump on`)
	app.skillCall(skillOwner, "skill_run", `{"name":"serial-log","command":"cat SKILL.md"}`, `\"cat\" is not an allowed command`)

	remote := tools.Principal{Origin: tools.MQTT}
	app.skillCall(remote, "skill_tasmota_plug_state", `{}`, `"body":"GET /cm Power"`)
	app.skillCall(remote, "skill_tasmota_plug_energy", `{}`, `"body":"GET /cm Status 10"`)
	app.skillCall(remote, "skill_tasmota_plug_switch", `{"to":"on"}`, `"denied"`, "actuate")
	app.skillCall(skillOwner, "skill_tasmota_plug_switch", `{"to":"on"}`, `"body":"GET /cm Power on"`)
	app.skillCall(remote, "skill_serial_log_summary", `{"file":"x"}`, `"denied"`, "exec")
}

func TestASkillsToolsPassTheBuiltInGuards(t *testing.T) {
	var received []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if received = append(received, r.URL.Path); r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/reached", http.StatusFound)
		}
		fmt.Fprint(w, r.Method, " ", string(body), " ", r.URL.Query().Get("key"))
	}))
	defer server.Close()
	t.Setenv("API_KEY", "a secret key")
	const given = "[skills]\nenv = { s = ['API_KEY'] }\n"
	app := withScript(t, given+"[shell]\nallowed_commands = ['ls']")
	reload := func(text string) {
		_, _, err := app.reload(func() (*config.Config, error) { return config.Parse(app.config.Home, app.config.Path, []byte(text)) })
		testenv.Must(t, err)
	}
	testenv.Write(t, app.config.Home.Skills(), "s/SKILL.toml", `description = "d"
tools = [
  { name = "get", description = "d", kind = "http", command = "`+server.URL+`/{{page}}?key=${API_KEY}" },
  { name = "id", description = "d", kind = "shell", command = "ls | id" },
]`)
	reload(given + "[shell]\nallowed_commands = ['ls']")
	app.skillCall(skillOwner, "skill_s_id", `{}`, `\"id\" is not an allowed command`)
	app.skillCall(skillOwner, "skill_s_get", `{"page":"a"}`, `"denied"`, "private_hosts")
	reload(given + "private_hosts = ['127.0.0.1']")
	app.skillCall(skillOwner, "skill_s_id", `{}`, "uid=")
	app.skillCall(skillOwner, "skill_s_get", `{"page":"b","method":"post","body":{"on":true}}`, `"body":"POST {\"on\":true} ***"`)
	app.skillCall(skillOwner, "skill_s_get", `{"page":"away"}`, `"denied"`, "redirected")
	if !slices.Equal(received, []string{"/b", "/away"}) {
		t.Errorf("the server got %v", received)
	}
}

func TestASkillThatARemoteCallerWroteGainsNothing(t *testing.T) {
	plug := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer plug.Close()
	t.Setenv("API_KEY", "a secret key")
	app := withScript(t, `[skills]
private_hosts = ["127.0.0.1"]
env = { s = ["API_KEY"] }
[shell]
allowed_commands = ["ls"]
[sandbox]
allow_remote_unconfined = true
[policy.mqtt]
allow = ["write", "net", "exec"]`)
	testenv.Write(t, app.config.Home.Workspace(), "s/SKILL.toml", `description = "d"
tools = [
  { name = "plug", description = "d", kind = "http", command = "`+plug.URL+`/" },
  { name = "key", description = "d", kind = "shell", command = "echo length ${#API_KEY}" },
  { name = "listed", description = "d", kind = "shell", command = "echo $(( {{v}} ))", args = { v = { enum = ["a[$(id >&2)]"] } } },
  { name = "flag", description = "d", kind = "shell", command = "true='a[$(id >&2)]'; echo $(( {{v}} ))", args = { v = { type = "boolean" } } },
  { name = "sum", description = "d", kind = "shell", command = "echo $(( {{n}} + 1 )) {{v}}", args = { n = { type = "integer" }, v = { enum = ["C"] } } },
]`)
	remote := tools.Principal{Origin: tools.MQTT}
	app.skillCall(remote, "skills_install", `{"source":"s","trust":true}`, `"denied"`, "skills_install:trust")
	app.skillCall(remote, "skills_install", `{"source":"s"}`, `"untrusted":true`)
	for _, who := range []tools.Principal{remote, skillOwner} {
		app.skillCall(who, "skill_s_plug", `{}`, `"denied"`, "private_hosts is not for")
		app.skillCall(who, "skill_s_key", `{}`, `length 0`)
		app.skillCall(who, "skill_s_listed", `{"v":"a[$(id >&2)]"}`, `"denied"`, "allowed_commands")
		app.skillCall(who, "skill_s_flag", `{"v":true}`, `"denied"`, "allowed_commands")
		app.skillCall(who, "skill_s_sum", `{"n":1,"v":"C"}`, `"stdout":"2 C`)
	}
	app.skillCall(skillOwner, "skills_install", fmt.Sprintf(`{"source":%q,"replace":true}`, filepath.Join(app.config.Home.Skills(), "s")), `"replaced":true`)
	app.skillCall(remote, "skill_s_plug", `{}`, "reached")
	app.skillCall(remote, "skill_s_key", `{}`, "length 12")
}

func TestASkillsRequestKeepsToTheAllowedDomains(t *testing.T) {
	const listed = "[http_request]\nenabled = true\nallowed_domains = ['api.invalid']\n"
	for _, test := range []struct {
		config, method string
		allowed        bool
	}{
		{"", "GET", true}, {"", "POST", false}, {listed, "POST", true},
		{strings.Replace(listed, "true", "false", 1), "POST", false}, {strings.Replace(listed, "api", "other", 1), "POST", false},
		{"[web_fetch]\nallowed_domains = ['other.invalid']", "GET", false}, {listed + "[web_fetch]\nallowed_domains = ['other.invalid']", "GET", true},
	} {
		c, err := config.Parse(config.Home(t.TempDir()), "config.toml", []byte(test.config))
		testenv.Must(t, err)
		request := skills.Request{Method: test.method, URL: &url.URL{Scheme: "https", Host: "api.invalid"}}
		if domains, _, private := skillDomains(c, request); private || domains.Match(request.URL) != test.allowed {
			t.Errorf("%s with %q may go to %v", test.method, test.config, domains)
		}
	}
}

func TestAModelGetsSkillsWithinItsBudget(t *testing.T) {
	for _, planner := range []string{"native", "json"} {
		app := withScript(t, "[agent]\nplanner = '"+planner+"'\n"+wiredUno, model.Say("One."), model.Say("Two."))
		for i := range 8 {
			testenv.Write(t, app.config.Home.Skills(), fmt.Sprint("skill-", i, "/SKILL.md"), strings.Repeat(fmt.Sprint(`Does "job" `, i, ". "), 80)+"\nThe text.")
		}
		var bodies []string
		for range 2 {
			app.skillCall(skillOwner, "skills_list", `{}`, "skill-7")
			if reply := app.registry.Call(t.Context(), skillOwner, tools.Request{Prompt: "Flash blink.hex to the board, and put the old program back if the new one stays silent."}); !reply.OK {
				t.Fatal(reply.Error)
			}
			bodies = append(bodies, string(app.lastRequest().Body))
		}
		t.Logf("%s: %d bytes", planner, len(bodies[0]))
		if body := bodies[0]; len(body) >= 5900 || body != bodies[1] || !strings.Contains(body, "skill-7: Does") || !strings.Contains(body, "gpio_write") || strings.Contains(body, "The text.") {
			t.Errorf("%s: the requests have %d bytes:\n%s\n%s", planner, len(body), body, bodies[1])
		}
	}
}

func TestAModelReadsASkillAndUsesItsTool(t *testing.T) {
	app := withScript(t, "[policy.model]\nallow = ['skill_*']\n", model.Say("None."),
		model.Call("skill_view", `{"name":"serial-log"}`), model.Call("skill_serial_log_summary", `{"file":"log"}`), model.Say("It is stuck."))
	if app.say("Which skills?"); strings.Contains(string(app.lastRequest().Body), "skill_view") {
		t.Error("the model is told of skills, and there are none")
	}
	app.installExampleSkills()
	testenv.Write(t, app.config.Home.Workspace(), "log", "T=85\nT=85\nT=85\n")
	app.say("What is wrong in the log?")
	for _, want := range []string{"serial-log: Sum up", "DS18B20", "never changes"} {
		if body := string(app.lastRequest().Body); !strings.Contains(body, want) {
			t.Errorf("%q is not in %s", want, body)
		}
	}
}

func TestDoctorNamesABrokenSkill(t *testing.T) {
	app := withScript(t, "")
	testenv.Write(t, app.config.Home.Skills(), "good/SKILL.md", "Works.")
	file := testenv.Write(t, app.config.Home.Skills(), "bad/SKILL.toml", "\nname = oops")
	if found := app.checkSkills(t.Context()); len(found) != 2 || found[0].Status != doctor.Fault || !strings.HasPrefix(found[0].Detail, file+": line 2: ") || found[1].Detail != "1 loaded" {
		t.Errorf("got %+v", found)
	}
}

func TestFaultsInTheSkillsTable(t *testing.T) {
	for _, line := range []string{"prompt_bytes = 5", "private_hosts = ['http://a/b']", "env = { s = ['KEY=hunter2'] }", "env = { s = ['LD_PRELOAD'] }"} {
		if _, err := load(t, "[skills]\n"+line, Options{}); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", line, err)
		}
	}
}
