package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// assistant is an MCP client of the real program.
type assistant struct {
	t       testing.TB
	process *exec.Cmd
	in      io.WriteCloser
	out     io.ReadCloser
	lines   *bufio.Reader
	sent    int
	changes int // notices of a changed list, not yet awaited
}

func (h host) assistant(flags ...string) *assistant {
	a := &assistant{t: h.t, process: h.command(append([]string{"mcp"}, flags...)...)}
	var err error
	a.in, err = a.process.StdinPipe()
	testenv.Must(h.t, err)
	a.out, err = a.process.StdoutPipe()
	testenv.Must(h.t, err)
	a.lines = bufio.NewReader(a.out)
	a.process.Stderr = h.t.Output()
	testenv.Must(h.t, a.process.Start())
	stuck := time.AfterFunc(testenv.Patience, func() { _ = a.process.Process.Kill() })
	h.t.Cleanup(func() {
		a.in.Close()
		_ = a.process.Wait()
		stuck.Stop()
	})
	a.request("initialize", arguments{"protocolVersion": "2025-11-25"})
	a.answer()
	return a
}

func (a *assistant) request(method string, params arguments) {
	a.sent++
	id, _ := json.Marshal(a.sent)
	testenv.Must(a.t, jsonrpc.NewWriter(a.in).Write(jsonrpc.Request(id, method, params)))
}

// await fails on any line that is not the protocol's.
func (a *assistant) await(wanted func(jsonrpc.Message) bool) jsonrpc.Message {
	a.t.Helper()
	for {
		line, err := a.lines.ReadBytes('\n')
		testenv.Must(a.t, err)
		m, fault := jsonrpc.Parse(line)
		if fault != nil {
			a.t.Fatalf("standard output has %q", line)
		}
		if m.Method == "notifications/tools/list_changed" {
			a.changes++
		}
		if wanted(m) {
			return m
		}
	}
}

func (a *assistant) answer() jsonrpc.Message {
	a.t.Helper()
	return a.await(func(m jsonrpc.Message) bool { return m.ID != nil })
}

func (a *assistant) awaitChange() {
	a.t.Helper()
	if a.changes == 0 {
		a.await(func(jsonrpc.Message) bool { return a.changes > 0 })
	}
	a.changes = 0
}

func (a *assistant) awaitProgress(text string) string {
	a.t.Helper()
	return string(a.await(func(m jsonrpc.Message) bool { return strings.Contains(string(m.Params), text) }).Params)
}

func (a *assistant) begin(tool string, args arguments) {
	a.request("tools/call", arguments{"name": tool, "arguments": args, "_meta": arguments{"progressToken": "p"}})
}

func (a *assistant) reply() tools.Reply {
	a.t.Helper()
	m := a.answer()
	if m.Error != nil {
		a.t.Fatal(m.Error)
	}
	outcome := decode[struct {
		IsError           bool
		StructuredContent json.RawMessage
	}](a.t, m.Result)
	if outcome.IsError {
		return decode[tools.Reply](a.t, outcome.StructuredContent)
	}
	return tools.Reply{OK: true, Result: outcome.StructuredContent}
}

func (a *assistant) call(tool string, args arguments) tools.Reply {
	a.t.Helper()
	a.begin(tool, args)
	return a.reply()
}

// offered gives each listed tool's description.
func (a *assistant) offered() map[string]string {
	a.t.Helper()
	a.request("tools/list", nil)
	offered := map[string]string{}
	for _, tool := range decode[struct{ Tools []tools.Info }](a.t, a.answer().Result).Tools {
		offered[tool.Name] = tool.Description
	}
	return offered
}

// editConfig gives the file a later time, however coarse the file system's clock.
func (h host) editConfig(text string) {
	later := time.Now().Add(time.Second)
	testenv.Must(h.t, os.Chtimes(testenv.Write(h.t, h.home, "config.toml", text), later, later))
}
