package skills

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	sampleMarkdown = `---
name: Frost Watch
description: >-
  Warn of frost,
  in °C.
version: 1.10
tags: [garden, weather]
metadata:
  {
    "openclaw": { "requires": { "bins": ["sh"] }, "install": [{ "kind": "node", "package": "frost", },], },
  }
---
# Frost
`
	sampleManifest = `prompts = ["Be brief."]
[skill]
name = "echo"
description = "Say it again."
[[tools]]
name = "say-it"
description = "Say it."
kind = "shell"
command = "printf %s {{text}}"
`
)

func TestPublishedSkillsLoad(t *testing.T) {
	for folder, want := range map[string]string{
		"auto-coder":      `"name":"auto-coder","version":"0.3.0","description":"Autonomous code generation agent. Reads context, writes code, runs tests. Takes`,
		"hardware":        `"name":"hardware","version":"0.1.0","description":"Read and control I2C`,
		"onvif-camera":    `"tags":["camera","onvif","iot","vision","ai-watcher"]`,
		"payout-watchdog": `"tools":["skill_solana_payout_watchdog_check_payouts"]`,
	} {
		r := newRig(t, nil)
		r.gives("skills_install", args{"source": testenv.OutsideFile(t, "skills/"+folder)}, want, `"active":true`)
		r.gives("skills_list", nil, want, `"problems":[]`)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := func(text string) string {
		var encoded []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			encoded = append(encoded, byte(unit), byte(unit>>8))
		}
		return string(encoded)
	}
	for name, save := range map[string]func(string) string{
		"clean":       func(text string) string { return text },
		"BOM, CRLF":   func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":      wide,
		"blank lines": func(text string) string { return "\n\n" + strings.ReplaceAll(text, "---\n", "--- \n\n") },
		"letter case": strings.NewReplacer("name", "Name", "description", "DESCRIPTION", `"shell"`, `"Shell"`).Replace,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, files{"a/skill.md": save(sampleMarkdown), "b/Skill.TOML": save(sampleManifest)})
			r.gives("skill_view", args{"name": "FROST-watch"}, `"name":"Frost Watch","version":"1.10","description":"Warn of frost, in °C.","tags":["garden","weather"],"active":true`,
				`"install_recipes":[{"kind":"npm"`, `# Frost`)
			r.gives("skill_view", args{"name": "b"}, `"tools":["skill_echo_say_it"]`, `"skill_md":"Be brief."`)
		})
	}
}

func TestLooseMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"# Title\n\nThe first line.\nMore.": "The first line.",
		"Joined 👨\u200d💻":                   "Joined 👨\u200d💻",
		"# Only a title":                    "Only a title",
		"---\n---\nEmpty front matter.":     "Empty front matter.",
		"---\ndescription: Use when: it is \"cold\"\nargument-hint: [a] [b]\n---": `Use when: it is "cold"`,
		"---\ndescription: [TODO: say]\n---\nThe body.":                           "The body.",
		"---\ndescription: \"Hid\\u200Bden\\e\"\nauthor: {name: Ada}\n---":        "Hidden",
	} {
		if s, _, err := load(write(t, t.TempDir(), files{"SKILL.md": text}), "skills/loose"); err != nil || s.description != want || s.name != "loose" {
			t.Errorf("%q gave %+v, %v", text, s, err)
		}
	}
}

func TestABrokenSkillIsReportedByLineAndTheRestLoad(t *testing.T) {
	tool := func(lines string) string {
		return "description = 'd'\n[[tools]]\nname = 't'\ndescription = 'd'\n" + lines
	}
	for _, test := range []struct{ file, text, want string }{
		{"SKILL.md", "\n---\nname: x\n", "line 2: the front matter has no end"},
		{"SKILL.md", "---\nname: x\ntags: [a, b\nversion: 1\n---\n", "line 3: the front matter is not YAML"},
		{"SKILL.md", "---\nname: x\ndescription: \"open\nversion: 1\n---\n", "line 3: the front matter is not YAML"},
		{"SKILL.md", "---\nname: x\ntags:\n  - a\n\t- b\n---\n", "line 5: the front matter is not YAML"},
		{"SKILL.md", "---\nname: x\nname: y\n---\n", `line 3: the key "name" is there twice`},
		{"SKILL.md", "---\ndescription: d\nname: [a]\n---\n", "line 3: name cannot be a list"},
		{"SKILL.md", "---\ndescription: d\nname: ../..\n---\n", "line 3: the name cannot be"},
		{"SKILL.md", "---\na: &a [*a]\n---\n", "line 2: the front matter has too many values"},
		{"SKILL.md", "ok\n\xff", "line 2: it is not UTF-8"},
		{"SKILL.md", "", "line 1: the skill has no description"},
		{"SKILL.md", strings.Repeat("x", maxText+1), "limit"},
		{"SKILL.md", markdown("good", "d"), "is named good too"},
		{"README.md", "", "it has no SKILL.md"},
		{"SKILL.toml", "[skill]\nname = oops\n", "SKILL.toml: line 2: "},
		{"SKILL.toml", tool("kind = 'shell'"), "line 2: the tool has no command"},
		{"SKILL.toml", tool("kind = 'shell'\ncommand = 'echo \"a'"), "line 6: the command is not valid bash"},
		{"SKILL.toml", tool("kind = 'shell'\ncommand = 'true'\ntimeout_secs = 0"), "line 7: timeout_secs cannot be"},
		{"SKILL.toml", tool("kind = 'shell'\ncommand = 'true'\nrisk = 'low'"), `line 7: "low" is not a risk class`},
		{"SKILL.toml", tool("kind = 'http'\ncommand = 'https://{{host}}/'"), "line 6: the argument \"host\" could change"},
		{"SKILL.toml", "name = '" + strings.Repeat("n", 60) + "'\n" + tool("kind = 'shell'\ncommand = 'true'"), "line 4: skill_nnn"},
	} {
		r := newRig(t, files{"good/SKILL.md": markdown("good", "d"), "z/" + test.file: test.text})
		if len(r.skills) != 1 || len(r.problems) != 1 || !strings.Contains(r.problems[0].Error(), test.want) || !strings.HasPrefix(r.problems[0].File, filepath.Join(r.dir, "z")) {
			t.Errorf("%.80q: %d skills and %v, want %q", test.text, len(r.skills), r.problems, test.want)
		}
		r.gives("skills_remove", args{"name": "z"})
		r.gives("skills_list", nil, `"name":"good"`, `"problems":[]`)
	}
	r := newRig(t, files{"odd/SKILL.toml": tool("kind = 'wasm'")})
	r.gives("skills_list", nil, `"name":"odd"`, `"line":5,"cause":"the tool \"t\" is left out`, `"loaded":true`)
	r.gives("skill_view", args{"name": "odd"}, "is left out")
	r = newRig(t, files{"typo/SKILL.toml": tool("kind = 'shell'\ncommand = 'true'\nrisks = ['flash']\nlicense = 'MIT'\n[[tool]]")})
	r.gives("skills_list", nil, `"line":9,"cause":"the unknown key \"tool\"`, `"line":7,"cause":"the unknown key \"risks\"`)
}

func TestUnmetRequirementsMakeASkillInactive(t *testing.T) {
	t.Setenv("FROST_KEY", "a secret value")
	r := newRig(t, files{
		"frost/SKILL.md":   "---\ndescription: d\nenv:\n  - name: FROST_KEY\n  - {name: SPARE, required: false}\n---",
		"frost/SKILL.toml": "[[tools]]\nname = 'key'\ndescription = 'd'\nkind = 'shell'\ncommand = 'echo $FROST_KEY ${#FROST_KEY}'",
		"mac/SKILL.md":     "---\ndescription: d\nmetadata: '{\"clawdbot\": {\"os\": [\"plan9\"], \"requires\": {\"bins\": [\"no-such\"], \"anyBins\": [\"sh\", \"none\"]}}}'\n---",
		"other/SKILL.md":   markdown("other", "d"),
	})
	r.gives("skills_list", nil, `["it is not given the variable FROST_KEY"]`, `["it is for plan9","the program no-such is missing"]`)
	r.refuses(owner, "skill_frost_key", nil, tools.Unavailable, "[skills.env]")
	if view, _ := r.registry.Describe(viewName); !strings.HasSuffix(view.Description, "Skills: other: d") {
		t.Errorf("a model is told %q", view.Description)
	}
	options := *r.options()
	options.Env = map[string][]string{"Frost": {"FROST_KEY"}}
	r.Reload(options)
	r.prints("skill_frost_key", nil, "*** 14\n")
	r.prints("skill_run", args{"name": "other", "command": "echo ${#FROST_KEY}"}, "0\n")
}

func TestASkillsFilesAreReadOnDemand(t *testing.T) {
	long := strings.Repeat("é", pageBytes) + "end"
	r := newRig(t, files{"s/SKILL.md": markdown("s", "d"), "s/references/a.md": "pins", "s/long.txt": "x" + long, "s/.env": "secret", "s/image": "PNG\x00data"})
	testenv.Must(t, os.Symlink(testenv.Write(t, r.home, "config.toml", "secret"), filepath.Join(r.dir, "s/out")))
	r.gives("skill_view", args{"name": "s"}, `"files":["image","long.txt","out","references/a.md"]`, "skill_run")
	r.gives("skill_view", args{"name": "s", "file": "./references/a.md"}, `"text":"pins"`)
	for _, file := range []string{".env", "../../config.toml", filepath.Join(r.home, "config.toml"), "out"} {
		r.refuses(owner, "skill_view", args{"name": "s", "file": file}, tools.Denied)
	}
	r.refuses(owner, "skill_view", args{"name": "s", "file": "image"}, tools.InvalidArgs, "not text")
	r.refuses(owner, "skill_view", args{"name": "s", "file": "references/b.md"}, tools.NotFound, "references/a.md")
	whole := ""
	for offset, more := 0, true; more; more = offset > 0 {
		var part struct {
			Text string
			Next int `json:"next_offset"`
		}
		testenv.Must(t, json.Unmarshal([]byte(r.gives("skill_view", args{"name": "s", "file": "long.txt", "offset": offset})), &part))
		whole, offset = whole+part.Text, part.Next
	}
	if whole != "x"+long {
		t.Errorf("the pages make %d bytes, want %d", len(whole), len(long)+1)
	}
}

func TestSearchRanksNamesAboveText(t *testing.T) {
	r := newRig(t, files{"a/SKILL.md": "About gardens.\nRun the pump at dawn.", "pump/SKILL.md": "Moves water.", "c/SKILL.md": "The rest."})
	r.gives("skills_search", args{"query": "the PUMPS"},
		`[{"slug":"pump","display_name":"pump","summary":"Moves water.","active":true},{"slug":"a",`, `"excerpt":"Run the pump at dawn."}]`)
	r.gives("skills_search", args{"query": "zebra"}, `"results":[]`)
}

func randomText(random *rand.Rand, pieces []string, most int) (text string) {
	for range random.IntN(most + 1) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func TestTheCatalogueKeepsToItsBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var skills []*skill
		for i := range 1 + random.IntN(1+random.IntN(40)) {
			skills = append(skills, &skill{name: fmt.Sprint("skill-", i), description: randomText(random, []string{"word ", `"`, "é", "🔧"}, 200)})
		}
		budget := 100 + random.IntN(1500)
		text := catalogue(skills, budget)
		if len(jsontext.Of(text)) > budget || len(skills)*50 < budget && !strings.Contains(text, skills[len(skills)-1].name+": ") {
			t.Fatalf("%d skills in %d bytes: %s", len(skills), budget, text)
		}
	}
}

func TestFrontMatterReadsWhatYAMLWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		description := "a" + randomText(random, strings.Split(`:| |#|'|"|---|é|[|{|*|&|\|word|`+"\n", "|"), 30)
		front, err := yaml.Marshal(map[string]string{"name": "n", "description": description})
		testenv.Must(t, err)
		var s skill
		if _, err := s.parseMarkdown("f", []byte("---\n"+string(front)+"---\nbody\n---\n")); err != nil || s.description != strings.TrimSpace(description) {
			t.Fatalf("%s gave %q, %v", front, s.description, err)
		}
	}
}

func fuzzParser(f *testing.F, parse func(*skill, string, []byte) (string, error), seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := &skill{dir: "/nonexistent"}
		if _, err := parse(s, "file", []byte(text)); err != nil {
			if problem := problemIn("", err); problem.File != "file" || problem.Line > len(text)+1 || problem.Cause == "" {
				t.Errorf("the problem is %+v", problem)
			}
		} else if s.name != "" && (!filepath.IsLocal(s.id()) || strings.ContainsAny(s.id(), "./")) {
			t.Errorf("the folder would be %q", s.id())
		}
	})
}

func FuzzMarkdown(f *testing.F) {
	fuzzParser(f, (*skill).parseMarkdown, sampleMarkdown, "---\na: &a [b]\nname: *a\n---", "---\n? [a]\n: b: c\n---", "---\n{\n---")
}

func FuzzManifest(f *testing.F) {
	fuzzParser(f, (*skill).parseManifest, sampleManifest, string(testenv.Read(f, "../../../examples/skills/tasmota-plug/SKILL.toml")), "tools = [1, [2]]")
}

func BenchmarkLoad(b *testing.B) {
	dir := b.TempDir()
	testenv.Write(b, dir, markdownFile, sampleMarkdown)
	testenv.Write(b, dir, manifestFile, sampleManifest)
	b.ReportAllocs()
	for b.Loop() {
		_, _, err := load(dir, dir)
		testenv.Must(b, err)
	}
}
