// Package flashtest puts the flash pipeline through trouble, for any kind of board.
package flashtest

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/history"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Args are a tool's arguments.
type Args = map[string]any

// Disk is a journal that outlives a [Host].
type Disk struct {
	history.Memory
	// Refuse, unless nil, is asked before each commit.
	Refuse func() bool
}

// Commit is [peripherals.Journal]'s.
func (d *Disk) Commit(changes map[string][]byte) error {
	if d.Refuse != nil && d.Refuse() {
		return errors.New("no space left on device")
	}
	return d.Memory.Commit(changes)
}

// Host is one life of edgeclaw: the hardware tools behind a gate.
type Host struct {
	*peripherals.Set
	Workspace string
	// Events has each event as its name, a space and its details.
	Events chan string

	t    testing.TB
	gate *tools.Registry
}

// NewHost returns a host with no boards. It fills in the options' Workspace and OnEvent.
func NewHost(t testing.TB, options peripherals.Options) *Host {
	h := &Host{t: t, gate: tools.NewRegistry(tools.Options{}), Workspace: t.TempDir(), Events: make(chan string, 1000)}
	options.Workspace = h.Workspace
	options.OnEvent = func(name string, details any) {
		text, _ := json.Marshal(details)
		h.Events <- name + " " + string(text)
	}
	h.Set = peripherals.NewSet(options)
	testenv.Must(t, h.gate.Add(h.Tools()...))
	t.Cleanup(func() { h.Close() })
	return h
}

// BeDaemon watches the boards until the test ends.
func (h *Host) BeDaemon() {
	var watcher sync.WaitGroup
	watcher.Go(func() { h.Watch(h.t.Context()) })
	h.t.Cleanup(watcher.Wait)
}

// AwaitEvent skips to the next event of this name.
func (h *Host) AwaitEvent(name string) string {
	h.t.Helper()
	for stuck := time.After(10 * time.Minute); ; {
		select {
		case event := <-h.Events:
			if strings.HasPrefix(event, name+" ") {
				return event
			}
		case <-stuck:
			h.t.Fatalf("there was no event %s", name)
		}
	}
}

// CallAs calls a tool.
func (h *Host) CallAs(ctx context.Context, origin tools.Origin, tool string, args Args) tools.Reply {
	encoded, _ := json.Marshal(args)
	return h.gate.Call(ctx, tools.Principal{Origin: origin}, tools.Request{Tool: tool, Args: encoded})
}

// Call calls a tool from the CLI.
func (h *Host) Call(tool string, args Args) tools.Reply {
	return h.CallAs(h.t.Context(), tools.CLI, tool, args)
}

// WantText checks that text has each of the parts.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s\nlacks %s", text, part)
		}
	}
}

// WantResult checks for success, with each of the parts in the result.
func WantResult(t testing.TB, reply tools.Reply, parts ...string) {
	t.Helper()
	if !reply.OK {
		t.Fatalf("%s: %s\n%s", reply.Error.Code, reply.Error.Message, reply.Error.Details)
	}
	WantText(t, string(reply.Result), parts...)
}

// WantError looks for the parts in the message, hint and details together.
func WantError(t testing.TB, reply tools.Reply, code tools.Code, parts ...string) {
	t.Helper()
	if reply.OK {
		t.Fatalf("got %s, want %s", reply.Result, code)
	}
	text := reply.Error.Message + "; " + reply.Error.Hint + "; " + string(reply.Error.Details)
	if reply.Error.Code != code || reply.Error.Hint == "" {
		t.Errorf("got %s: %s, want %s with a hint", reply.Error.Code, text, code)
	}
	WantText(t, text, parts...)
}
