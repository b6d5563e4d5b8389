package nucleo

import (
	"context"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
)

// debugDialect is how one GDB server differs from the others. The protocol has no
// reset, so that is done with the server's own commands.
type debugDialect struct {
	// reset leaves the core halted at its reset vector. hardReset does so with
	// the reset pin, which reaches a chip whose debug port is off.
	reset, hardReset []string
	// After restart or resume, and a detach, the core runs.
	restart, resume []string
	runsOnDetach    bool
	// erasesAtOnce servers can program a unit in several goes. The others erase at
	// each commit, and pyOCD only what it is given data for.
	erasesAtOnce bool
	// hidesReadErrors servers send zeros for memory that they failed to read.
	hidesReadErrors bool
	// emulates is a server with no chip behind it.
	emulates bool
}

func recogniseServer(ctx context.Context, client *gdb.Client) (*debugDialect, error) {
	version, err := client.Monitor(ctx, "version")
	switch {
	case gdb.Refused(err): // st-util, which has no detach and resumes when we hang up
		reset := []string{"reset"}
		return &debugDialect{reset: reset, hardReset: []string{"jtag_reset", "reset"}, restart: reset, resume: []string{"resume"}}, nil
	case err != nil:
		return nil, err
	case strings.Contains(version, "Open On-Chip Debugger"):
		reset := []string{"reset init"} // with the pin, if it was started that way
		return &debugDialect{
			reset: reset, hardReset: reset, restart: []string{"reset run"}, resume: []string{"resume"},
			erasesAtOnce: true, hidesReadErrors: true,
		}, nil
	}
	_, err = client.Query(ctx, "qqemu.sstepbits")
	switch {
	case err == nil:
		reset := []string{"system_reset"}
		return &debugDialect{reset: reset, hardReset: reset, restart: reset, runsOnDetach: true, emulates: true}, nil
	case gdb.Refused(err): // pyOCD, and the best guess for any other
		reset := []string{"reset halt"}
		return &debugDialect{reset: reset, hardReset: []string{"reset halt hardware"}, restart: reset, runsOnDetach: true}, nil
	}
	return nil, err
}

// monitor runs a dialect's commands. QEMU and pyOCD answer OK to one that failed,
// and only print their complaint.
func (s *debugSession) monitor(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		output, err := s.client.Monitor(ctx, command)
		if err != nil {
			return err
		}
		complains := func(word string) bool { return strings.Contains(strings.ToLower(output), word) }
		if s.dialect.runsOnDetach && slices.ContainsFunc([]string{"error", "failed", "unknown command"}, complains) {
			return &gdb.Refusal{Reply: "OK", Output: output}
		}
	}
	return nil
}
