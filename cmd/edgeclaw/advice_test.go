package main

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestAFailureIsToldInTheCommandsOwnTerms(t *testing.T) {
	t.Parallel()
	port, firmware := simulatedUno(t)
	h := newHost(t, unoConfig, port)
	flash, junk := "peripheral flash "+firmware, testenv.Write(t, t.TempDir(), "junk.bin", "\x01\x02\x03\x04\x05\x06\x07\x08")
	for _, test := range []struct {
		status     int
		line, want string
	}{
		{exitFailed, "peripheral flash " + junk, "set --force"},
		{exitFailed, "peripheral flash --json " + junk, `set \"force\"`},
		{exitFailed, flash + " --if-version 77", "`edgeclaw peripheral history` shows"},
		{exitUsage, flash + " --expect-seconds 1h", "error: --expect-seconds must be"},
		{exitUsage, flash + " --expect-seconds soon", `--expect-seconds must be a time, such as 90, 90s or 5m, got "soon"`},
		{exitUsage, flash + " --if-version x", "--if-version must be a whole number"},
		{exitUsage, flash + " --backup false", "--backup=false"},
		{exitUsage, flash + " uno", "the last word"},
		{exitUsage, "peripheral rollback 1", "--version 1"},
		{exitUsage, "call hardware_memory_read length=999999", `argument "length" must be`},
		{exitUsage, "peripheral test " + firmware + " --pass OK --timeout 999h", "error: --timeout must be"},
		{exitUsage, `cron add a @daily --steps [{"tool":"workflow_run"}]`, `{"steps": [{"tool": "NAME"`},
		{exitFailed, "cron remove none", "`edgeclaw cron list` shows"},
		{0, "cron add look @daily --tool peripheral_list --timeout 30", "Added look"},
	} {
		h.ends(test.status, test.line, test.want)
	}
}

func TestATimeIsTakenWithOrWithoutItsUnit(t *testing.T) {
	for text, want := range map[string]string{"90": "90", "90s": "90", "1m30s": "90", "0.5": "0.5", "500ms": "0.5", "0": "0", "1m30": "", "NaN": "", "": ""} {
		var got seconds
		if err := got.Set(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gave %s, %v", text, &got, err)
		}
	}
}

func TestDoctorTriesTheOperatorsConnection(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, "fleet.broker = %q", broker.URL())
	doctor := func() string { p := h.start("doctor"); p.Wait(); return p.Output() }
	wantParts(t, doctor(), "ok       fleet: ")
	broker.Stop()
	wantParts(t, doctor(), "fault    fleet: no connection to the broker")
}
