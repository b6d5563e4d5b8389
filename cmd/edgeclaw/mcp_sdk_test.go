package main

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// drive has the official SDK's client play one of its script's parts.
func (h host) drive(python string, args ...string) {
	command := exec.Command(python, append([]string{"testdata/mcp_client.py"}, args...)...)
	command.Env = h.command().Env
	if output, err := command.CombinedOutput(); err != nil {
		h.t.Fatalf("%v\n%s", err, output)
	}
}

func TestRealSDKClientFlashesAnEmulatedBoard(t *testing.T) {
	python := testenv.SDKPython(t)
	for mode, version := range map[string]string{"auto": "2026-07-28", "legacy": "2025-11-25"} {
		t.Run(version, func(t *testing.T) {
			first, second := avr.Uno().Compile(t, avr.Printing("first")), avr.Uno().Compile(t, avr.Printing("the second sketch"))
			uno := avr.Start(t, avr.Uno())
			h := newHost(t, "policy.mcp.allow = ['flash']\n"+unoConfig, uno.Port)
			if mode == "legacy" {
				h.daemon()
			}
			h.drive(python, "flash", mode, version, first.Hex, second.Hex)
			if !bytes.HasPrefix(uno.Flash(), testenv.Read(t, second.Bin)) {
				t.Error("the board does not hold the sketch whose flash was cancelled after it had begun writing")
			}
		})
	}
}

func TestRealSDKClientHearsOfNewToolsAndSeesAPage(t *testing.T) {
	python := testenv.SDKPython(t)
	testenv.Program(t, "chromium", "chromium")
	site := t.TempDir()
	testenv.Write(t, site, "index.html", "<title>Shed</title><p>The soil is dry.")
	newHost(t, "").drive(python, "browse", "http://"+testenv.BusyboxSite(t, site))
}
