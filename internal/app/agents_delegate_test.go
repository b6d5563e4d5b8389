package app

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestRantaiClawsAgentKeysLoadAsTheyAre(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "") // so that no fault can send the poet's prompt to the vendor
	c := newCrew(t, `[[agents]]
name = "reviewer"
provider = "custom:$URL"
model = "big"
system_prompt = "You review."
api_key = "sk-hush"
temperature = 1
max_depth = 1
agentic = true
allowed_tools = ["fs_read", "delegate", "composio"]
max_iterations = 3
[[agents]]
name = "poet"
provider = "openai"
model = "small"
agentic = false
allowed_tools = ["shell"]
max_depth = 1
`)
	c.model.Add(model.Call("delegate", `{"agent": "poet", "prompt": "rhyme"}`), model.Say("fine"))
	c.ok("delegate", `{"agent": "Reviewer", "prompt": "look", "context": "it is blue"}`,
		`"text":"fine"`, `"model":"openai/big"`, "nested 1 deep", "works without composio", "!sk-hush")
	c.saw(`"model":"big"`, `"temperature":1`, "You review.", "it is blue")
	c.has(c.lastRequest().Header.Get("Authorization"), "sk-hush")

	c.model.Add(model.Say("roses"))
	c.ok("delegate", `{"agent": "poet", "prompt": "rhyme"}`)
	c.saw(`"model":"small"`, `!"tools"`, "!blue")
	c.has(c.lastRequest().Header.Get("Authorization"), "!sk-hush")
	c.fails("delegate", `{"agent": "nobody", "prompt": "hi"}`, tools.InvalidArgs, "reviewer, poet")
	c.fails("agent_send", sendArguments("poet", "hi"), tools.NotFound, "use delegate")
}

func TestADelegatesKeyGoesOnlyToItsOwnServer(t *testing.T) {
	variables := []string{"MAIN_KEY", "OWN_KEY"}
	for _, variable := range variables {
		t.Setenv(variable, "value-of-"+variable)
	}
	c := newCrew(t, "api_key_env = 'MAIN_KEY'\n[[agents]]\nname = 'same'\nmodel = 'm'\n"+
		"[[agents]]\nname = 'open'\nprovider = 'openai'\nmodel = 'm'\nbase_url = '$URL'\n[[agents]]\nname = 'own'\napi_key_env = 'OWN_KEY'")
	for name, want := range map[string]string{"same": "MAIN_KEY", "open": "!Bearer", "own": "OWN_KEY"} {
		c.model.Add(model.Say("done"))
		c.ok("delegate", `{"agent": "`+name+`", "prompt": "hi"}`)
		c.has(c.lastRequest().Header.Get("Authorization"), want)
	}
	if slices.ContainsFunc(c.daemon.config.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "OWN_KEY=") }) {
		t.Error("a child process would get the key")
	}
}

func TestAVendorsKeyIsNotSentToTheMainServer(t *testing.T) {
	const agent = "[[agents]]\nname = 'a'\nprovider = 'openai'\nmodel = 'm'\n"
	for _, key := range []string{"api_key = 'sk-hush'", "api_key_env = 'OPENAI_API_KEY'"} {
		_, err := load(t, "[model]\nname = 'main'\nbase_url = 'http://127.0.0.1:1/v1'\n"+agent+key, Options{})
		if err == nil || !strings.Contains(tools.AsError(err).Hint, "base_url") {
			t.Errorf("%s gave %v", key, err)
		}
	}
}

func TestTheModelFindsTheDelegates(t *testing.T) {
	c := newCrew(t, "[[agents]]\nname = 'oracle'\ndescription = 'knows datasheets'\nmodel = 'big'")
	c.model.Add(model.Call("tool_search", `{"query": "datasheets"}`), model.Call("delegate", `{"agent": "oracle", "prompt": "Vmax?"}`), model.Say("5.5 V"), model.Say("done"))
	c.ok("prompt", `{"prompt": "what can the chip take?"}`, "5.5 V")
	c.has(string(c.model.Requests()[1].Body), "oracle: knows datasheets", `"enum":["oracle"]`)
}

func TestDelegateFollowsTheConfig(t *testing.T) {
	c := newCrew(t, "")
	c.fails("delegate", `{"agent": "expert", "prompt": "hi"}`, tools.Unavailable, "[[agents]]")
	c.reload("[[agents]]\nname = 'expert'\ndescription = 'datasheets'\nmodel = 'big'\nbase_url = '$URL'")
	info, err := c.daemon.registry.Describe("delegate")
	testenv.Must(t, err)
	c.has(info.Description+string(info.Parameters), "expert: datasheets.", `"enum":["expert"]`)
	c.ok("agent_spawn", `{"agent_id": "a", "model": "expert"}`)
	c.send("a", "hi") // with no main model
	c.saw(`"model":"big"`)
	c.reload("[model]\nname = 'main'\nbase_url = '$URL'")
	c.fails("agent_send", sendArguments("a", "hi"), tools.NotFound, `no model named "expert"`)
}

func TestAFaultInAnAgentHasItsLineAndFix(t *testing.T) {
	const served = "name = 'a'\nprovider = 'ollama'\nmodel = 'm'\n"
	for _, test := range []struct{ keys, cause, fix string }{
		{"model = 'm'", "line 1: this agent has no name", "name ="},
		{"name = 'a b'", "line 2: ", "expert"},
		{"name = 'a'\nmodel = 'm'", "line 1: the agent a has no server", "base_url"},
		{"name = 'a'\nprovider = 'ollama'", "line 1: the agent a has no model", "model ="},
		{"name = 'a'\nprovider = 'olama'\nmodel = 'm'", "line 3: ", `"ollama"`},
		{served + "base_url = 'ftp://a'", "line 5: ", "http"},
		{served + "agentic = true", "line 5: ", "allowed_tools"},
		{served + "allowed_tools = ['[']", "line 5: ", "list"},
		{served + "temperature = 'hot'", "line 5: ", "no quotes"},
		{served + "max_iterations = 0", "line 5: ", "1 to 100"},
		{served + "api_key = 'k'\napi_key_env = 'K'", "line 6: ", "keep one"},
		{served + "[[agents]]\nname = 'A'", "line 6: two agents", "own name"},
	} {
		if _, err := load(t, "[[agents]]\n"+test.keys, Options{}); err == nil {
			t.Errorf("%q was taken", test.keys)
		} else if fault := tools.AsError(err); fault.Code != config.BadConfig || !strings.Contains(fault.Message, test.cause) || !strings.Contains(fault.Hint, test.fix) {
			t.Errorf("%q: got %q (%s), want %q (%s)", test.keys, fault.Message, fault.Hint, test.cause, test.fix)
		}
	}
}

func TestTheAgentsInTheManualLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(testenv.Read(t, "../../docs/agents.md"), -1)
	c := newCrew(t, string(examples[0][1]))
	testenv.Write(t, string(c.daemon.config.Home), "hands/pump.toml", string(examples[1][1]))
	c.ok("hand_activate", `{"hand_id": "pump"}`)
}
