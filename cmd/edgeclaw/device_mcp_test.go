package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestAnEditorIsHeldToItsFolderAndToBothPolicies(t *testing.T) {
	t.Parallel()
	s := newSite(t, "policy.mcp.allow = ['flash', 'file_write']", "allow = ['flash', 'actuate', 'cron_add', 'hardware_flash:force']")
	project, elsewhere := t.TempDir(), t.TempDir()
	outside := s.program(t, elsewhere, "outside")
	testenv.Must(t, os.Symlink(outside, filepath.Join(project, "link.hex")))
	testenv.Write(t, project, ".env", "TOKEN=1")
	blink := s.program(t, project, "blink")
	a := s.laptop.assistant("--device", "shed", "--folder", project)

	a.request("initialize", arguments{"protocolVersion": "2025-11-25"})
	if told := string(a.answer().Result); !strings.Contains(told, "a file on the user's computer") || strings.Contains(told, "base64") {
		t.Errorf("the model is told %s", told)
	}
	if offered := a.offered(); offered["hardware_flash"] == "" || offered["cron_add"] != "" || !strings.Contains(offered["hardware_reset"], "Not allowed yet") {
		t.Errorf("it offers %v", offered)
	}
	_, before := s.line.Traffic()
	a.offered()
	if _, after := s.line.Traffic(); len(after)-len(before) > 1000 {
		t.Errorf("listing again took %d bytes", len(after)-len(before))
	}
	for _, test := range []struct {
		tool string
		args arguments
		want string
	}{
		{"hardware_flash", arguments{"path": outside}, "within " + project},
		{"hardware_flash", arguments{"Path": "../" + filepath.Base(elsewhere) + "/outside.hex"}, "within " + project},
		{"hardware_flash", arguments{"path": "link.hex"}, "within " + project},
		{"hardware_flash", arguments{"path": ".env"}, "not a firmware file"},
		{"hardware_flash", arguments{"path": blink, "Force": "yes"}, "on this computer"},
		{"hardware_flash", arguments{"code": "void setup() {}"}, `"exec"`},
		{"hardware_reset", nil, "on this computer"},
		{"cron_add", arguments{"name": "a", "schedule": "@daily", "tool": "hardware_reset"}, "calls of its own"},
		{"schedule", arguments{"action": "list"}, "calls of its own"},
		{"file_write", arguments{"path": "a", "content": "b"}, "on shed, "},
	} {
		if reply := a.call(test.tool, test.args); reply.OK || !strings.Contains(reply.Error.Message+reply.Error.Hint, test.want) {
			t.Errorf("%s %v: got %s %+v", test.tool, test.args, reply.Result, reply.Error)
		}
	}
	if reply := a.call("hardware_board_info", nil); !reply.OK { // which could need actuate, but does not
		t.Error(reply.Error)
	}
	result[flashReport](t, a.call("hardware_flash", arguments{"path": blink, "expect": "blink"}))
	// Whoever may flash may also reset a board to read it.
	result[any](t, a.call("hardware_memory_read", arguments{"length": 16}))
	result[any](t, a.call("hardware_board_info", arguments{"probe": true}))

	// A tool that begins as a read is judged by what this call of it needs.
	s.laptop.editConfig("fleet.broker = '" + s.line.URL() + "'")
	for tool, args := range map[string]arguments{"hardware_memory_read": {"reset": true}, "hardware_stage": {"sha256": strings.Repeat("a", 64)}} {
		if reply := a.call(tool, args); reply.OK || !strings.Contains(reply.Error.Hint, "on this computer") {
			t.Errorf("%s passed as a read: %+v", tool, reply)
		}
	}
	s.laptop.mustHaveNoState()
}

func TestRealSDKClientFlashesADeviceWithALocalFile(t *testing.T) {
	python := testenv.SDKPython(t)
	s := newSite(t, "policy.mcp.allow = ['flash']", "allow = ['flash']")
	project := t.TempDir()
	s.program(t, project, "blink")
	s.laptop.drive(python, "device", project)
	s.shed.ends(0, "peripheral history", "blink.hex")
}
