package app

import (
	"encoding/json"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAHandBecomesOneAgent(t *testing.T) {
	c := newCrew(t, "")
	c.ok("hand_status", `{"hand_id": "coder"}`, `{"hand_id":"coder","status":"inactive","deactivated_at":null,"config":null}`)
	c.fails("hand_activate", `{"hand_id": "codr"}`, tools.NotFound, `"coder"`)
	c.fails("hand_activate", `{"hand_id": "coder", "config": {"a": "`+strings.Repeat("a", 3000)+`"}}`, tools.TooLarge)
	c.ok("hand_activate", `{"hand_id": "Coder", "config": {"language": "C & Forth"}}`, `"instance_id":"hand:coder"`, `"agent_id":"hand:coder"`, `"active"`)
	c.ok("hand_activate", `{"hand_id": "coder"}`, "!already")
	c.ok("hand_activate", `{"hand_id": "coder", "config": {"language": "Go"}}`, "active already", "Forth")
	c.ok("agent_list", `{}`, `"count":1`, `"name":"hand:coder"`)
	c.ok("hand_list", `{}`, `"status":"active","instance_id":"hand:coder"`, `"status":"available"`)
	c.send("hand:coder", "remember 4711")
	c.has(c.lastRequest().Messages[0].Content, "You change code", "C & Forth")

	c.ok("hand_deactivate", `{"instance_id": "hand:coder"}`, `"ok":true`)
	c.ok("hand_status", `{"hand_id": "coder"}`, `"inactive"`, "deactivated_at")
	c.fails("hand_deactivate", `{"instance_id": "browser"}`, tools.NotFound)
	c.ok("hand_activate", `{"hand_id": "coder"}`)
	c.send("hand:coder", "hello")
	c.saw("!4711", "!Forth")
}

func TestABrokenHandIsReportedAndTheRestLoad(t *testing.T) {
	c := newCrew(t, "")
	const prompt = "system_prompt = 'Be.'\n"
	for name, text := range map[string]string{
		"Good.TOML": "\ufeffSystem_Prompt = 'Be.'\r\ntools = ['nothing']\r\n", "notes.txt": "?", ".#good.toml": "?", "folder.toml/a": "",
		"coder.toml": prompt + "tols = []", "model.toml": prompt + "tools = []\nmodel = 'gpt'", "glob.toml": prompt + "tools = ['[']",
		"bare.toml": prompt, "two words.toml": prompt + "tools = []",
	} {
		testenv.Write(t, string(c.daemon.config.Home), "hands/"+name, text)
	}
	c.ok("hand_list", `{}`, `"id":"good"`, `"missing_tools":["nothing"]`, `"id":"researcher"`, `!"id":"coder"`, "!notes", "!#good", "!"+string(c.daemon.config.Home),
		`"hands/coder.toml","line":2`, `"hands/model.toml","line":3`, `"hands/glob.toml","line":2`, "it has no tools", "not a plain file", "rename it")
	c.fails("hand_activate", `{"hand_id": "coder"}`, tools.Unavailable, "hands/coder.toml: line 2", `did you mean "tools"`)
	c.ok("hand_activate", `{"hand_id": "good"}`, "works without nothing")
}

func TestTheBuiltInHandsNameRealToolsAndMakeValidCalls(t *testing.T) {
	c := newCrew(t, "[[peripherals.boards]]\nboard = 'arduino-uno'\npath = '/dev/a'\nresident = true")
	c.ok("hand_list", `{}`, "!broken")
	// These are the names that the projects whose hands these are give to tools that edgeclaw may lack.
	known := strings.Fields("browser_navigate browser_read_page browser_click browser_type browser_close web_fetch web_search pdf content_search apply_patch memory_recall memory_store")
	for _, tool := range c.daemon.registry.List() {
		known = append(known, tool.Name)
	}
	files, _ := filepath.Glob("../service/agents/hands/*.toml")
	if len(files) != 5 {
		t.Fatalf("the hands are %v", files)
	}
	for _, file := range files {
		var hand struct {
			Tools  []string
			Prompt string `toml:"system_prompt"`
		}
		testenv.Must(t, toml.Unmarshal(testenv.Read(t, file), &hand))
		var usable []string
		for _, pattern := range hand.Tools {
			matched := slices.DeleteFunc(slices.Clone(known), func(name string) bool { ok, _ := path.Match(pattern, name); return !ok })
			if usable = append(usable, matched...); len(matched) == 0 {
				t.Errorf("%s: %s matches no tool", file, pattern)
			}
		}
		for _, name := range regexp.MustCompile(`[a-z]+_\w+`).FindAllString(hand.Prompt, -1) {
			if !slices.Contains(usable, name) {
				t.Errorf("%s speaks of %s, which it cannot call", file, name)
			}
		}
		for _, example := range regexp.MustCompile(`call (\w+), as in (\{.*\})`).FindAllStringSubmatch(hand.Prompt, -1) {
			if err := c.daemon.registry.Check(c.who, tools.Request{Tool: example[1], Args: json.RawMessage(example[2])}); err != nil {
				t.Errorf("%s: %s: %v", file, example[0], err)
			}
		}
		if len(hand.Prompt) > 700 {
			t.Errorf("%s has a prompt of %d bytes", file, len(hand.Prompt))
		}
	}
}
