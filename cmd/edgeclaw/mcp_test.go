package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAnMCPClientMayOnlyReadAndIsToldHowToGetMore(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		port, firmware := simulatedUno(t)
		h := prepare(newHost(t, "policy.mcp = { deny = ['hardware_reset', 'file_list'], ask = ['memory_store'] }\n"+unoConfig, port))
		a := h.assistant()
		offered := a.offered()
		for tool, want := range map[string]string{
			"peripheral_list": "open", "hardware_memory_read": "open", "memory_store": "open", "hardware_flash": "locked", "gpio_write": "locked",
			"hardware_reset": "absent", "file_list": "absent", "file_write": "absent", "shell": "absent", "i2c_scan": "absent", "tool_search": "absent", "state_check": "absent",
		} {
			if text := offered[tool]; (text == "") != (want == "absent") || strings.Contains(text, "Not allowed yet") != (want == "locked") {
				t.Errorf("%s is not %s: %q", tool, want, text)
			}
		}
		result[any](t, a.call("peripheral_list", nil))
		refusal := a.call("hardware_flash", arguments{"data": testenv.Read(t, firmware)}).Error
		next := map[string]string{"alone": "the next call reads it", "daemon": "kill -HUP "}[filepath.Base(t.Name())]
		for _, want := range []string{`under [policy.mcp] in config.toml, set allow = ["flash"]`, filepath.Join(h.home, "config.toml"), next} {
			if refusal == nil || refusal.Code != tools.Denied || !strings.Contains(refusal.Hint, want) {
				t.Errorf("want %s in %+v", want, refusal)
			}
		}
	})
}

func TestAnMCPCallWaitsForApproval(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		h := prepare(newHost(t, "policy.mcp.ask = ['write']"))
		a, command := h.assistant(), regexp.MustCompile(`approvals approve (\w+)`)
		a.begin("file_write", arguments{"path": "note", "content": "yes"})
		id := command.FindStringSubmatch(a.awaitProgress("approval"))[1]
		result[any](t, a.call("system_time", nil))
		h.run("approvals", "approve", id)
		result[any](t, a.reply())
		if audit := h.run("call", "audit_list", "tool=file_write", "--json"); !strings.Contains(audit, `"principal":{"origin":"mcp"}`) {
			t.Errorf("the audit has %s", audit)
		}

		a.begin("file_write", arguments{"path": "note", "content": "no"})
		a.awaitProgress("approval")
		a.in.Close()
		if reply := a.reply(); reply.OK || !strings.Contains(h.run("approvals", "list", "--all"), "withdrawn") {
			t.Errorf("after the client left: %+v", reply)
		}
	})
}

func TestAnIdleMCPSessionMakesWayForADaemonAndForANewConfig(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	first, second := h.assistant(), h.assistant()
	write := func(a *assistant) tools.Reply { return a.call("file_write", arguments{"path": "a", "content": "b"}) }
	if write(first).OK || write(second).OK {
		t.Error("the default policy allowed a write")
	}
	h.editConfig("policy.mcp.allow = ['write']")
	result[any](t, write(second)) // while the first holds the state
	h.editConfig("peripherals.boards = [{ name = 'added', board = 'arduino-uno', path = 'a' }]")
	if list := h.run("peripheral", "list"); !strings.Contains(list, "added") {
		t.Errorf("a command got the session's old config: %s", list)
	}
	if write(second).OK {
		t.Error("the session kept its old policy")
	}
	daemon := h.daemon()
	if hint := write(second).Error.Hint; !strings.Contains(hint, "kill -HUP") {
		t.Errorf("the call did not go through the daemon: %s", hint)
	}
	daemon.Stop(syscall.SIGTERM)
	result[any](t, first.call("system_time", nil))
}

func TestAnMCPClientHearsWhenTheToolsChange(t *testing.T) {
	t.Parallel()
	t.Run("a broken config is mended", func(t *testing.T) {
		t.Parallel()
		h := newHost(t, "policy.mcp.alow = []")
		a := h.assistant()
		a.request("tools/list", nil)
		if fault := a.answer().Error; fault == nil || !strings.Contains(fault.Message, "line 1") {
			t.Errorf("got %+v", fault)
		}
		h.editConfig("policy.mcp.allow = ['write']")
		if a.awaitChange(); a.offered()["file_write"] == "" {
			t.Error("file_write is not listed")
		}
		if _, err := os.Stat(filepath.Join(h.home, "edgeclaw.sock")); err == nil {
			t.Error("a session that only listed holds the state")
		}
	})
	t.Run("the daemon reloads", func(t *testing.T) {
		t.Parallel()
		const config = "policy.mcp.allow = ['net']\nhttp_request = { enabled = %v, allowed_domains = ['example.com'] }"
		h := newHost(t, config, false)
		daemon, a := h.daemon(), h.assistant()
		testenv.Write(t, h.home, "config.toml", fmt.Sprintf(config, true))
		if a.offered()["http_request"] != "" {
			t.Error("http_request is listed before the daemon has it")
		}
		daemon.Signal(syscall.SIGHUP)
		if a.awaitChange(); a.offered()["http_request"] == "" {
			t.Error("http_request is not listed")
		}
	})
}

func TestAProcessLastsFromOneMCPCallToTheNext(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		a := prepare(newHost(t, "policy.mcp.allow = ['exec']\nsandbox.allow_remote_unconfined = true")).assistant()
		id := result[struct {
			ID string `json:"process_id"`
		}](t, a.call("process_start", arguments{"command": "cat"})).ID
		a.offered()
		result[any](t, a.call("process_write", arguments{"process_id": id, "data": "hello"}))
		if printed := result[struct{ Stdout string }](t, a.call("process_poll", arguments{"process_id": id, "wait_seconds": 20})).Stdout; printed != "hello\n" {
			t.Errorf("it printed %q", printed)
		}
	})
}

func TestAnMCPClientThatDropsInTheMiddleOfAFlashLeavesAWholeProgram(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		uno, err := boards.Builtin().Board("arduino-uno")
		testenv.Must(t, err)
		var pages atomic.Int64
		clients := make(chan *assistant, 1)
		board, err := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "old", 700), OnReceive: func(command []byte) {
			if len(command) > 128 && pages.Add(1) == 2 { // all that a lost ssh can bring
				a := <-clients
				a.in.Close()
				a.out.Close()
				_ = a.process.Process.Signal(syscall.SIGHUP)
				time.Sleep(50 * time.Millisecond)
			}
		}})
		testenv.Must(t, err)
		defer board.Close()
		h := newHost(t, "policy.mcp.allow = ['flash']\nperipherals.boards = [{ board = 'small', path = 'port' }]")
		testenv.Write(t, h.home, "boards/small.toml", smallUno)
		testenv.Must(t, board.ServePTY(filepath.Join(h.home, "port")))
		a := prepare(h).assistant()
		image, want := sim.Program(uno, "new", 700), board.Flash()
		image.Overlay(0, want)
		a.begin("hardware_flash", arguments{"data": image.IntelHex()})
		clients <- a
		testenv.Must(t, a.process.Wait())
		if !bytes.Equal(board.Flash(), want) || board.Stats().DamagedRuns > 0 || len(clients) > 0 {
			t.Errorf("the board does not hold the new program, or ran half of one: %+v", board.Stats())
		}
	})
}
