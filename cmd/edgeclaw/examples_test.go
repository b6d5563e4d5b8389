package main

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const examplesFile = "testdata/examples.md"

type example struct {
	// tool is empty for a command that only prepares the next.
	tool, command, want, modelSays, checkedOnly string
}

type chapter struct {
	title, note string
	examples    []example
}

func (c chapter) tools() (names []string) {
	for _, example := range c.examples {
		if example.tool != "" && !slices.Contains(names, example.tool) {
			names = append(names, example.tool)
		}
	}
	return names
}

func readExamples(t *testing.T) (chapters []chapter) {
	for _, text := range strings.Split(string(testenv.Read(t, examplesFile)), "\n## ")[1:] {
		lines := strings.Split(strings.TrimSpace(text), "\n")
		c := chapter{title: lines[0], note: lines[1]}
		for _, line := range lines[2:] {
			last := len(c.examples) - 1
			switch mark, rest, _ := strings.Cut(line, " "); mark {
			case "$":
				c.examples = append(c.examples, example{tool: strings.Fields(rest)[2], command: rest})
			case "!":
				c.examples = append(c.examples, example{command: rest})
			case "=":
				c.examples[last].want = rest
			case "?":
				c.examples[last].checkedOnly = rest
			case "~":
				c.examples[last].modelSays = rest
			default: // the command goes on
				c.examples[last].command += "\n" + line
			}
		}
		chapters = append(chapters, c)
	}
	return chapters
}

const exampleConfig = `device = "shed"
mqtt.broker = %[1]q
policy.mqtt.ask = ["write"]
model = { base_url = %[2]q, name = "script" }
agents = [{ name = "expert" }]
tasks.enabled = true
git = { author_name = "Ada", author_email = "ada@example.org" }
http_request = { enabled = true, allowed_domains = ["127.0.0.1"] }
web_search = { provider = "searxng", base_url = %[3]q, wikipedia_url = "%[3]s/wiki", arxiv_url = "%[3]s/arxiv" }
channels.webhook.url = "%[3]s/gone"
channels.pushover = { url = "%[3]s/pushover", token = "azGDORePK8gMaC0QOYAMyEEuzJnyUi", user_key = "uQiRzpo4DXghDmr9QzzfQu27cmVRsG" }
peripherals.boards = [
  { name = "uno", board = "arduino-uno", path = "port", values.temperature.key = "T" },
  { name = "pump", board = "nucleo-f401re", gdb = %[4]q },
]
`

const exampleDatasheet = `%PDF-1.4
1 0 obj <</Type /Page /Contents 2 0 R>> endobj
2 0 obj <<>> stream
BT /F 12 Tf (GPIOA_MODER sets the mode of each pin.) Tj ET
endstream endobj`

// exampleHost has all that the examples speak of, with local stand-ins for the services.
func exampleHost(t *testing.T, assistant *model.Server) (_ host, variables []string) {
	broker := mosquitto.Start(t)
	site := httptest.NewServer(http.HandlerFunc(serveExamples))
	t.Cleanup(site.Close)
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	h := newHost(t, exampleConfig, broker.URL(), assistant.URL, site.URL, probe.Addr())
	simulate := func(id string) (*sim.Board, boards.Board) {
		entry, err := boards.Builtin().Board(id)
		testenv.Must(t, err)
		board, err := sim.New(sim.Options{Board: entry, Image: sim.Program(entry, "factory", 600)})
		testenv.Must(t, err)
		t.Cleanup(func() { board.Close() })
		return board, entry
	}
	uno, entry := simulate("arduino-uno")
	testenv.Must(t, uno.ServePTY(filepath.Join(h.home, "port")))
	testenv.Write(t, h.home, "workspace/soil.hex", sim.Program(entry, "T=21.5", 600).IntelHex())
	testenv.Write(t, h.home, "workspace/selftest.hex", sim.Program(entry, "PASS", 600).IntelHex())
	testenv.Write(t, h.home, "workspace/datasheets/pump.pdf", exampleDatasheet)
	pump, _ := simulate("nucleo-f401re")
	pump.ServeGDB(probe)
	h.daemon()
	newRemote(t, broker.Client)
	return h, []string{"BROKER=mqtt://" + broker.Address(), "SITE=" + site.URL, "HOME=" + t.TempDir()}
}

func serveExamples(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/pushover":
		fmt.Fprint(w, `{"status": 1}`)
	case "/pump":
		fmt.Fprint(w, `<!doctype html><title>Pump</title><p>The pump is off.</p>
			<form action="/start"><label>Minutes <input name="minutes"></label><button>Start pump</button></form>`)
	case "/start":
		fmt.Fprintf(w, "<!doctype html><p>The pump runs for %s minutes.", html.EscapeString(r.FormValue("minutes")))
	case "/soil":
		_, _ = io.Copy(w, r.Body)
	case "/search":
		fmt.Fprint(w, `{"results": [{"title": "Found", "url": "https://example.org/found", "content": "It is here."}]}`)
	case "/wiki":
		fmt.Fprint(w, `{"query": {"general": {"server": "https://example.org", "articlepath": "/wiki/$1"}, "search": [{"title": "Clock stretching"}]}}`)
	case "/.well-known/agent-card.json":
		fmt.Fprintf(w, `{"name": "Weather", "protocolVersion": "0.3.0", "url": "http://%s/agent"}`, r.Host)
	case "/agent":
		var request struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&request)
		fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, "result": {"kind": "message", "role": "agent", "messageId": "m1",
			"parts": [{"kind": "text", "text": "No frost."}]}}`, request.ID)
	case "/arxiv":
		http.ServeFile(w, r, "../../tools/search/testdata/feed.xml")
	default:
		http.Error(w, "gone", http.StatusGone)
	}
}

func TestSweepEveryExampleInTheToolReferenceWorks(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	assistant := model.Start(t)
	h, variables := exampleHost(t, assistant)
	for _, chapter := range readExamples(t) {
		for _, example := range chapter.examples {
			if example.checkedOnly != "" {
				checkAgainstSchema(t, h, example)
				continue
			}
			if example.modelSays != "" {
				assistant.Add(model.Say(example.modelSays))
			}
			command := exec.Command("sh", "-c", example.command)
			command.Dir, command.Env = filepath.Join(h.home, "workspace"), slices.Concat(h.command().Env, variables)
			process := testenv.Start(t, command)
			want := regexp.MustCompile(example.want)
			status := process.Wait()
			match := want.FindStringSubmatch(process.Output())
			if status != 0 || match == nil || example.tool != "" && example.want == "" {
				t.Errorf("%s\nended with status %d, and should show %q:\n%s", example.command, status, want, process.Output())
				continue
			}
			for i, name := range want.SubexpNames() {
				if name != "" {
					variables = append(variables, name+"="+match[i])
				}
			}
		}
	}
}

func checkAgainstSchema(t *testing.T, h host, example example) {
	tool := decode[struct{ Parameters jsonschema.Schema }](t, []byte(h.run("tools", example.tool, "--json")))
	schema, err := tool.Parameters.Resolve(nil)
	testenv.Must(t, err)
	if err := schema.Validate(decode[any](t, []byte(strings.Split(example.command, "'")[1]))); err != nil {
		t.Errorf("%s: %v", example.command, err)
	}
}
