package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const hi = `{"text":"hi"}`

func TestOnlyAnAllowedCallStartsAServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "plain"))
	equal(t, r.names(), "mcp_s_list_tools")
	equal(t, fmt.Sprint(Unlisted(r.registry.List())), "[mcp_s_list_tools]")
	call := tools.Request{Tool: "mcp_s_echo", Args: json.RawMessage(hi)}
	testenv.Must(t, r.registry.Check(tools.Principal{Origin: tools.Config}, call))
	for _, who := range []tools.Principal{{Origin: tools.MQTT}, {Origin: tools.CLI, Model: true}} {
		equal(t, r.registry.Call(t.Context(), who, call).Error.Code, tools.Denied)
	}
	if entries, _ := os.ReadDir(r.home); slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "mcp" }) {
		t.Fatal("something was started or written")
	}
	r.fails("echo", `{}`, tools.InvalidArgs, `"text" is missing`)
	equal(t, r.text("echo", hi), "hi")
	equal(t, strings.Count(r.log(), "start"), 1)
}

func TestTheListIsKeptForTheSameServerOnly(t *testing.T) {
	t.Parallel()
	first := newRig(t, fake(t, "plain"))
	contains(t, first.result("list_tools", ""), `{"name":"mcp_s_echo","description":"Say it.","required":["text"]}`, "mcp_s_grow")
	first.servers.Close()
	file := filepath.Join(first.home, "mcp", "s.json")
	written, _ := os.Stat(file)

	r := rigAt(t, first.home, "", fake(t, "plain"))
	equal(t, r.names(), first.names())
	equal(t, len(Unlisted(r.registry.List())), 0)
	info, _ := r.registry.Describe("mcp_s_echo")
	equal(t, fmt.Sprint(info.Risk), "[exec]") // whatever its hints say
	r.fails("ecoh", hi, tools.UnknownTool, `did you mean "mcp_s_echo"`)
	testenv.Must(t, r.registry.Check(tools.Principal{Origin: tools.Config}, tools.Request{Tool: "mcp_s_removed"}))
	equal(t, strings.Count(r.log(), "start"), 1)
	r.text("echo", hi)
	equal(t, strings.Count(r.log(), "server/discover"), 1)
	now, _ := os.Stat(file)
	equal(t, os.SameFile(written, now), true)

	equal(t, rigAt(t, r.home, "", fake(t, "other")).names(), "mcp_s_list_tools")
	testenv.Write(t, r.home, "mcp/s.json", `{"of":`)
	equal(t, rigAt(t, r.home, "", fake(t, "plain")).text("echo", hi), "hi")
}

func TestEachProtocolVersionIsAgreed(t *testing.T) {
	t.Parallel()
	agreed := map[string]string{"stateless": jsonrpc.StatelessVersion, "fragile": "2025-06-18"}
	for _, version := range jsonrpc.HandshakeVersions() {
		agreed[version] = version
	}
	for manner, version := range agreed {
		r := newRig(t, fake(t, manner))
		contains(t, r.result("list_tools", ""), `"protocol":"`+version)
		equal(t, r.text("echo", hi), "hi")
	}
	updated := newRig(t, fake(t, "stateless"))
	updated.rememberProtocol("2025-06-18")
	contains(t, updated.result("list_tools", ""), jsonrpc.StatelessVersion)
	newRig(t, fake(t, "future")).fails("echo", hi, tools.Unavailable, "2031-01-01", jsonrpc.StatelessVersion)
	newRig(t, fake(t, "2023-01-01")).fails("echo", hi, tools.Unavailable, "2023-01-01")
}

func TestSweepAServerThatIgnoresTheProbeIsGreetedTheOldWay(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	equal(t, newRig(t, fake(t, "deaf")).text("echo", hi), "hi")
}

func TestAFailedStartSaysWhy(t *testing.T) {
	t.Setenv("SOIL_KEY", "loam-and-clay")
	broken := fake(t, "broken")
	broken.Env["KEY"] = "${SOIL_KEY}"
	message := newRig(t, broken).fails("echo", hi, tools.Unavailable, "exited with code 3", "no module named soil, key ***", "network = true")
	if len(message) > 2*shownOutput || strings.Contains(message, "\x1b") {
		t.Errorf("the message is not bounded, plain text: %q", message)
	}
	broken.Env["KEY"] = "${SOIL_UNSET}"
	newRig(t, broken).fails("echo", hi, tools.Unavailable, "SOIL_UNSET, which is not set")
	newRig(t, Settings{Name: "s", Endpoint: Endpoint{Command: "npx -y thing"}}).fails("echo", hi, tools.Unavailable, "put the rest in args")
}

func TestSweepAServerThatIsNotMCPIsStopped(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	newRig(t, fake(t, "flood")).fails("echo", hi, tools.Unavailable, "lines that are not MCP")
	mute := fake(t, "mute")
	mute.StartTimeout = 200 * time.Millisecond
	newRig(t, mute).fails("echo", hi, tools.Timeout, "start_timeout")
}

func TestACrashedCallIsNotRepeatedAndTheNextStartsTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "plain"))
	r.fails("crash", "", tools.Interrupted, "code 7", "out of compost", mayHaveRun)
	equal(t, r.text("echo", hi), "hi")
	equal(t, strings.Count(r.log(), "tools/call crash"), 1)
	r.fails("huge", "", tools.TooLarge, "8 MiB")
	equal(t, r.text("echo", hi), "hi")
	equal(t, strings.Count(r.log(), "start"), 2)
}

func TestACallPastItsLimitIsCancelled(t *testing.T) {
	t.Parallel()
	settings := fake(t, "plain")
	settings.Timeout = 100 * time.Millisecond
	r := newRig(t, settings)
	r.fails("hang", "", tools.Timeout, "100ms", mayHaveRun)
	r.servers.Close()
	contains(t, r.log(), "tools/call hang\nnotifications/cancelled\nend")
}

func TestSweepAServerThatHangsIsReplaced(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	settings := fake(t, "plain")
	settings.Timeout = 2 * time.Second
	r := newRig(t, settings)
	r.fails("hang", `{"text":"wholly"}`, tools.Timeout)
	equal(t, r.text("echo", hi), "hi")
	equal(t, strings.Count(r.log(), "start"), 2)
}

func TestCallsShareOneServerUpToALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "plain"))
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for i := range maxCalls {
		calls.Go(func() { equal(t, r.text("echo", fmt.Sprintf(`{"text":"%d"}`, i)), fmt.Sprint(i)) })
	}
	calls.Wait()
	for range maxCalls {
		calls.Go(func() { equal(t, r.callWith(ctx, "hang", "").Error.Code, tools.Cancelled) })
	}
	testenv.Eventually(t, "all calls", func() bool { return strings.Count(r.log(), "hang") == maxCalls })
	r.fails("echo", hi, tools.Busy)
	cancel()
	calls.Wait()
	equal(t, r.text("echo", hi), "hi")
	equal(t, strings.Count(r.log(), "start"), 1)
}

func TestAnIdleOrChangedServerStops(t *testing.T) {
	t.Parallel()
	settings := fake(t, "plain")
	r := newRig(t, settings)
	r.text("echo", hi)
	r.servers.Configure([]Settings{fake(t, "plain")})
	r.text("echo", hi)
	equal(t, strings.Count(r.log(), "start"), 1)
	settings.IdleTimeout = 10 * time.Millisecond
	r.servers.Configure([]Settings{settings})
	for ends := 1; ends <= 3; ends++ {
		testenv.Eventually(t, "the server's end", func() bool { return strings.Count(r.log(), "end\n") == ends })
		r.text("echo", hi)
	}
	r.servers.Configure(nil)
	equal(t, r.names(), "")
	r.fails("echo", hi, tools.UnknownTool)
}

func TestNothingOutlivesClose(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "stubborn"))
	r.text("echo", hi)
	log, err := os.Open(filepath.Join(r.home, "mcp", "s", "log"))
	testenv.Must(t, err)
	defer log.Close()
	free := func() bool { return syscall.Flock(int(log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }
	equal(t, free(), false)
	r.servers.Close()
	testenv.Eventually(t, "the end of the server and its helper", free)
	r.fails("echo", hi, tools.Unavailable)
}

func TestAChangedListIsTakenOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "plain"))
	r.text("grow", "")
	testenv.Eventually(t, "the new list", func() bool { return r.names() == "mcp_s_echo mcp_s_grown mcp_s_list_tools" })
}

func TestACallThatIsPutOffGoesOnAndOneThatAsksFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, fake(t, "stateless"))
	equal(t, r.text("later", ""), "from half")
	r.fails("ask", "", tools.Failed, "asks for input")
}

func TestAServerHasOnlyWhatItWasGiven(t *testing.T) {
	t.Setenv("GIVEN", "given-secret")
	t.Setenv("WITHHELD", "withheld-secret")
	for _, backend := range []string{sandbox.Bubblewrap, sandbox.Landlock} {
		t.Run(backend, func(t *testing.T) {
			if err := sandbox.New(sandbox.Options{Workspace: t.TempDir(), Backend: backend}).Check(); err != nil {
				testenv.Unsupported(t, err.Error())
			}
			home, granted, other := t.TempDir(), t.TempDir(), t.TempDir()
			settings := fake(t, "plain")
			settings.Env["KEY"], settings.Env["PLAIN"], settings.Read = "a ${GIVEN}", "$1 `b`", []string{granted}
			r := rigAt(t, home, backend, settings)
			environment := r.text("env", "")
			contains(t, environment, "KEY=a ***", "PLAIN=$1 `b`", "HOME="+filepath.Join(home, "mcp", "s"))
			equal(t, strings.Contains(environment, "secret"), false)
			for file, visible := range map[string]bool{
				testenv.Write(t, granted, "f", "contents"):          true,
				testenv.Write(t, other, "f", "contents"):            false,
				testenv.Write(t, home, "config.toml", "contents"):   false,
				testenv.Write(t, home, "workspace/f", "contents"):   false,
				testenv.Write(t, home, "mcp/another/f", "contents"): false,
			} {
				if got := r.text("read", `{"text":"`+file+`"}`); strings.HasPrefix(got, "contents") != visible {
					t.Errorf("%s: %s", file, got)
				}
			}
			settings.Dir = filepath.Join(home, "workspace")
			r.servers.Configure([]Settings{settings})
			contains(t, r.text("read", `{"text":"f"}`), "contents")
			equal(t, strings.Contains(r.text("env", ""), "HOME="+settings.Dir), false)
		})
	}
}

func TestCallersFromElsewhereNeverReachAnUnconfinedServer(t *testing.T) {
	t.Parallel()
	settings := fake(t, "plain")
	settings.Risk = []tools.Class{tools.Read}
	call := tools.Request{Tool: "mcp_s_echo", Args: json.RawMessage(hi)}
	remote := tools.Principal{Origin: tools.MQTT}
	equal(t, rigAt(t, t.TempDir(), sandbox.None, settings).registry.Call(t.Context(), remote, call).Error.Code, tools.Denied)
	settings.Unconfined = true
	r := newRig(t, settings)
	equal(t, r.text("echo", hi), "hi")
	contains(t, r.registry.Call(t.Context(), remote, call).Error.Message, "unconfined")
	r.servers.options.AllowRemoteUnconfined = true
	equal(t, r.registry.Call(t.Context(), remote, call).OK, true)
}

func TestAProgramIsShownItsInstallationAndNoMore(t *testing.T) {
	top, home := t.TempDir(), t.TempDir()
	testenv.Write(t, top, ".local/share/keyrings/login", "")
	testenv.Write(t, top, "venv/lib/a.py", "")
	testenv.Write(t, top, "python/lib/os.py", "")
	testenv.Must(t, os.MkdirAll(top+"/.local/bin", 0o700))
	testenv.Must(t, os.Symlink(testenv.Write(t, top, "venv/bin/tool", "#!"+top+"/venv/bin/python\n"), top+"/.local/bin/tool"))
	testenv.Must(t, os.Symlink(testenv.Write(t, top, "python/bin/python3", ""), top+"/venv/bin/python"))
	args := []string{"/", top, testenv.Write(t, top, "data.db", ""), testenv.Write(t, top, "node_modules/a/index.js", ""),
		testenv.Write(t, home, "workspace/x", ""), testenv.Write(t, home, "mine/server.py", "")}
	s := newServer(Settings{Name: "s", Endpoint: Endpoint{Args: args}}, &Options{Workspace: home + "/workspace", Hide: []string{home}}, nil)
	show, reveal, err := s.readable(top + "/.local/bin/tool")
	testenv.Must(t, err)
	equal(t, strings.ReplaceAll(fmt.Sprint(show), top+"/", ""), "[.local/bin venv/bin venv/lib python/bin python/lib data.db node_modules]")
	equal(t, fmt.Sprint(reveal), "["+home+"/mine]")

	s.Args = []string{testenv.Write(t, home, "server.py", "")}
	_, _, err = s.readable("/bin/sh")
	contains(t, fmt.Sprint(err), "among edgeclaw's own files")
	s.Command = home + "/workspace/x"
	testenv.Must(t, os.Chmod(s.Command, 0o700))
	_, err = s.findProgram()
	contains(t, fmt.Sprint(err), "in the workspace")
}

func onlyInSweep(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it waits out time limits; `make sweep` runs it")
	}
}

func TestAServerPastItsMemoryIsStoppedAndTheNextCallStartsIt(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("memory is measured on Linux only")
	}
	settings := fake(t, "greedy")
	settings.MemoryMiB = 100
	r := newRig(t, settings)
	equal(t, r.text("echo", hi), "hi")
	r.fails("crash", "", tools.TooLarge, "100 MiB", "memory_mb", mayHaveRun)
	equal(t, r.text("echo", hi), "hi")
}
