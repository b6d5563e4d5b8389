package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const qemuConfig = `device = "shed"
[mqtt]
broker = %q
[policy.mqtt]
allow = ["read", "flash", "net"]
[[peripherals.boards]]
name = "pump"
board = "qemu-stm32f405"
gdb = %q
path = %q
`

func TestAnSTM32IsFlashedThroughQEMUsGDBServer(t *testing.T) {
	t.Parallel()
	first, second, faulty := arm.Compile(t, arm.Printing("first")), arm.Compile(t, arm.Printing("second")), arm.Compile(t, arm.Faulting("faulty"))
	board, broker := arm.Start(t, first), mosquitto.Start(t)
	h := newHost(t, qemuConfig, broker.URL(), board.GDB, board.Port)
	h.daemon()
	person := newRemote(t, broker.Client)
	restartsAs := func(text string) {
		t.Helper()
		board.Until(text+" to start again", func() bool {
			console := board.Console()
			return strings.HasSuffix(console[:max(0, strings.LastIndex(console, " 0"))], text)
		})
	}

	reply := person.call("nucleo_flash", arguments{"data": testenv.Read(t, second.ELF), "expect": `\Asecond 0$`, "expect_seconds": 100})
	if report := result[flashReport](t, reply); !report.Verified || report.Health != "ok" || report.Unprotected["chip_check"] == "" {
		t.Errorf("got %+v", report)
	}

	// It prints what is expected, and then faults.
	reply = person.call("hardware_flash", arguments{"data": testenv.Read(t, faulty.Hex), "expect": "faulty", "expect_seconds": 100})
	if reply.OK || reply.Error.Code != peripherals.Unhealthy || !strings.Contains(reply.Error.Message, "HardFault") || !strings.Contains(reply.Error.Message, "rolled back") {
		t.Fatalf("got %+v", reply.Error)
	}
	restartsAs("second")

	result[flashReport](t, person.call("hardware_rollback", arguments{"expect": "first", "expect_seconds": 100}))
	restartsAs("first")

	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(second.Bin))))
	defer server.Close()
	url, sum := server.URL+"/"+filepath.Base(second.Bin), fmt.Sprintf("%x", sha256.Sum256(testenv.Read(t, second.Bin)))
	for _, private := range []bool{false, true} {
		if reply := person.call("hardware_flash", arguments{"url": url, "sha256": sum, "allow_private": private}); reply.OK || reply.Error.Code != tools.Denied {
			t.Errorf("a private URL from afar, with allow_private=%v, gave %+v", private, reply.Error)
		}
	}
	h.run("peripheral", "flash", url, "--sha256", sum, "--allow-private")
	restartsAs("second")
}
