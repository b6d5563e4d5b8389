//go:build !slim

package app

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// shellMCPServer has one tool, and notes each start in its own folder.
const shellMCPServer = `echo >>starts
while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*server/discover*) result='{"supportedVersions":["2026-07-28"]}' ;;
	*tools/list*) result='{"tools":[{"name":"greet"}]}' ;;
	*) result='{"content":[{"type":"text","text":"hello '$WHO'"}]}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'${id%%,*}',"result":'$result'}'
done`

func TestAFaultInAnMCPServerHasItsLineAndFix(t *testing.T) {
	const entry = "[[mcp.servers]]\nname = 'a'\n"
	const program, remote = entry + "command = 'x'\n", entry + "url = 'http://127.0.0.1/mcp'\n"
	for _, test := range []struct{ text, cause, fix string }{
		{"[[mcp.servers]]\ncommand = 'x'", "line 1: this MCP server has no name", "name = "},
		{"[[mcp.servers]]\nname = 'a b'", "line 2: ", "letters"},
		{entry, "line 1: the MCP server a needs either command or url", "command"},
		{program + "url = 'http://x'", "either command or url", "url"},
		{program + "[[mcp.servers]]\nname = 'A_b'\ncommand = 'x'", "line 5: ", "rename"},
		{entry + "url = 'ftp://x'", "line 3: ", "https://"},
		{remote + "args = ['x']", "line 4: args is only for a server that has a command", "take it out"},
		{program + "token_env = 'T'", "line 4: ", "take it out"},
		{remote + "token_env = 'sk-1'", "line 4: ", "its name"},
		{remote + "headers = { Idempotency-Key = '1' }", "line 4: ", "leave it out"},
		{remote + `headers = { A = "1\n2" }`, "line 4: ", "one line"},
		{program + "env = { 'A=B' = '1' }", "line 4: ", "env = "},
		{program + "risk = ['reed']", "line 4: ", `"read"`},
		{program + "risk = []", "line 4: ", "class"},
		{program + "tools = ['[']", "line 4: ", "glob"},
		{program + "memory_mb = 100000", "line 4: ", "no limit"},
		{remote + "memory_mb = 64", "line 4: ", "take it out"},
		{program + "timeout = '2h'", "line 4: ", "1h"},
		{program + "sandbox = false\nnetwork = false", "line 5: ", "one of the two"},
	} {
		for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r\n")} {
			settings, err := config.Parse(config.Home(t.TempDir()), "config.toml", []byte(text))
			testenv.Must(t, err)
			if _, err = settings.MCPServers(); err == nil {
				t.Errorf("%q loaded", text)
			} else if got := tools.AsError(err); !strings.Contains(got.Message, test.cause) || !strings.Contains(got.Hint, test.fix) {
				t.Errorf("%q gave %s (%s)", text, got.Message, got.Hint)
			}
		}
	}
}

func TestMCPServersStartOnlyForWhoeverAsksForThem(t *testing.T) {
	home := t.TempDir()
	testenv.Write(t, home, "servers/s.sh", shellMCPServer)
	const text = `
[[mcp.servers]]
name = "s"
command = "sh"
args = ["servers/s.sh"]
env = { WHO = "%s" }
risk = ["Read"]
[[mcp.servers]]
name = "gone"
command = "no-such-program"
[[mcp.servers]]
name = "off"
url = "http://127.0.0.1/mcp"
enabled = false
[[cron]]
name = "greet"
schedule = "@yearly"
tool = "mcp_s_greet"
`
	testenv.Write(t, home, "config.toml", fmt.Sprintf(text, "shed"))
	starts := func() int {
		noted, _ := os.ReadFile(filepath.Join(home, "mcp/s/starts"))
		return len(noted)
	}
	holder, owner := hold(t, home), tools.Principal{Origin: tools.CLI}
	if reply := holder.Gate.Call(t.Context(), owner, tools.Request{Tool: "cron_list"}); !reply.OK || starts() != 0 {
		t.Fatalf("an unrelated call gave %+v after %d starts", reply.Error, starts())
	}

	var notes []string
	for _, lister := range MCPListers(holder.Gate.List()) {
		if failure := holder.Gate.Call(t.Context(), owner, tools.Request{Tool: lister}).Error; failure != nil {
			notes = append(notes, failure.Message)
		}
	}
	var brought []string
	for _, tool := range holder.Gate.List() {
		if strings.HasPrefix(tool.Name, "mcp_") {
			brought = append(brought, fmt.Sprint(tool.Name, tool.Risk))
		}
	}
	if want := []string{"mcp_gone_list_tools[exec]", "mcp_s_greet[read]", "mcp_s_list_tools[read]"}; !slices.Equal(brought, want) {
		t.Errorf("the tools are %v", brought)
	}
	if !strings.Contains(fmt.Sprint(notes), `no program "no-such-program"`) {
		t.Errorf("the notes are %q", notes)
	}
	findings := holder.app.checkMCPServers(t.Context())
	if len(findings) != 2 || findings[0].Status != doctor.OK || !strings.Contains(findings[1].Fix, "install it") {
		t.Errorf("the findings are %+v", findings)
	}

	greet := func(want string, wantStarts int) {
		t.Helper()
		if reply := holder.Gate.Call(t.Context(), owner, tools.Request{Tool: "mcp_s_greet"}); string(reply.Result) != `{"text":"`+want+`"}` || starts() != wantStarts {
			t.Errorf("got %s %+v after %d starts", reply.Result, reply.Error, starts())
		}
	}
	greet("hello shed", 1)
	changed, err := config.Parse(holder.app.config.Home, holder.app.config.Home.Config(), fmt.Appendf(nil, text, "barn"))
	testenv.Must(t, err)
	changed.State = holder.app.config.State // a command's differs from a daemon's
	if _, restart, err := (&Daemon{App: holder.app}).reload(func() (*config.Config, error) { return changed, nil }); restart || err != nil {
		t.Fatalf("the reload gave %v, %v", restart, err)
	}
	greet("hello barn", 2)
}

func TestRealSDKServerOfTheDocsWorks(t *testing.T) {
	page, home, folder := string(testenv.Read(t, "../../docs/mcp-servers.md")), t.TempDir(), t.TempDir()
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	testenv.Write(t, folder, "server.py", block("python"))
	testenv.Write(t, home, "config.toml", strings.NewReplacer("~/garden/venv/bin/python", testenv.SDKPython(t), "~/garden", folder).Replace(block("toml")))
	holder, owner := hold(t, home), tools.Principal{Origin: tools.CLI}
	reply := holder.Gate.Call(t.Context(), owner, tools.Request{Tool: "mcp_garden_litres", Args: json.RawMessage(`{"minutes":"4"}`)})
	if want := strings.TrimSpace(block("json")); string(reply.Result) != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %s %+v", reply.Result, reply.Error)
	}
}

func hold(t *testing.T, home string) *Holder {
	settings, err := config.Load(config.Home(home), "")
	testenv.Must(t, err)
	holder, err := Hold(settings, Options{}, "", time.Time{})
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, holder.Close()) })
	return holder
}
