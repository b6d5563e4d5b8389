package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/status"
	"github.com/edgeclaw/edgeclaw/internal/tty"
)

// These keep a status to one screen.
const statusRows, statusWidth = 5, 120

func (c *cli) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "status", Short: "Show the boards, the broker, the jobs, the outbox and recent failures", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "status", flagArguments(command), func(report status.Report) {
				home, _ := config.FindHome() // the call has found it
				fmt.Fprint(&c.out, statusScreen(report, home.StartCommand(), c.again))
			})
		},
	}
	command.Flags().Int("hours", 24, "how far back to look for failures")
	return command
}

// statusScreen has again spell each command that it suggests, which may need --device.
func statusScreen(s status.Report, startCommand string, again func(words string) string) string {
	var screen strings.Builder
	section := func(title string, lines ...string) {
		for _, line := range lines {
			line = strings.NewReplacer("\n", " ", "\t", " ").Replace(tty.Printable(fmt.Sprintf("%-9s %s", title, line)))
			screen.WriteString(plaintext.Fit(strings.TrimRight(line, " "), statusWidth) + "\n")
			title = ""
		}
	}
	// An empty list must not pass for good news where it could not be read.
	orElse := func(lines []string, none string, sources ...string) []string {
		if len(lines) > 0 {
			return lines
		}
		if slices.ContainsFunc(sources, func(tool string) bool { return s.Missing[tool] != "" }) {
			return []string{"not known"}
		}
		return []string{none}
	}
	section("Device", fmt.Sprintf("%s, edgeclaw %s", s.Device, s.Version))
	section("Daemon", daemonLine(s, startCommand))
	section("Broker", brokerLines(s)...)
	section("Boards", orElse(fitRows(boardRows(s.Boards), again("peripheral list")), "none: "+again("hardware discover")+" finds them", "peripheral_list")...)
	section("Jobs", orElse(fitRows(jobRows(s.Jobs), again("cron list")), "none", "cron_list")...)
	section("Outbox", orElse(outboxLines(s.Outbox, again("channel status")), "empty", "outbox_status")...)
	if s.State != nil {
		section("State", stateLine(*s.State, again("state status")))
	}
	failures := fitRows(failureRows(s.Failures), again("status --json"))
	section("Failures", orElse(failures, fmt.Sprintf("none in the last %d h", s.Hours), "audit_list", "event_list", "cron_list")...)
	var missing []string
	for _, tool := range slices.Sorted(maps.Keys(s.Missing)) {
		missing = append(missing, tool+": "+s.Missing[tool])
	}
	section("Not shown", missing...)
	return screen.String()
}

func daemonLine(s status.Report, startCommand string) string {
	if !s.Daemon {
		return "not running: `" + startCommand + "` starts it"
	}
	line := "running for " + (time.Duration(s.UptimeSeconds) * time.Second).String()
	if days := s.UptimeSeconds / (24 * 60 * 60); days >= 2 {
		line = fmt.Sprintf("running for %d days", days)
	}
	switch {
	case s.Listener == nil:
		return line
	case s.Listener.Fault != "":
		return line + "; NO METRICS: " + s.Listener.Fault
	}
	return line + "; metrics at http://" + s.Listener.Address + "/metrics"
}

func brokerLines(s status.Report) []string {
	lines, broker := []string{brokerLine(s)}, s.Broker
	if broker == nil || !s.Daemon {
		return lines
	}
	if broker.Trouble != nil {
		lines = append(lines, broker.Trouble.Message, "fix: "+broker.Trouble.Hint)
	}
	return append(lines, fmt.Sprintf("%s sent and %s received since the daemon started", roughSize(broker.SentBytes), roughSize(broker.ReceivedBytes)))
}

func brokerLine(s status.Report) string {
	broker := s.Broker
	if broker == nil {
		return "none is set"
	}
	name := cmp.Or(broker.Address, "the broker")
	if broker.BuiltIn {
		name = "its own broker (" + name + ")"
	}
	switch {
	case broker.Connected && broker.Connections > 1:
		return fmt.Sprintf("connected to %s (%d connections since the start)", name, broker.Connections)
	case broker.Connected:
		return "connected to " + name
	case !s.Daemon:
		return name + ", once the daemon runs"
	}
	return "NOT CONNECTED to " + name + "; the daemon keeps trying"
}

// statusRow is a line of a section. Those with trouble come first.
type statusRow struct {
	name, text string
	trouble    bool
}

func fitRows(rows []statusRow, seeAll string) (lines []string) {
	calm := func(row statusRow) bool { return !row.trouble }
	troubled := slices.DeleteFunc(slices.Clone(rows), calm)
	rows = slices.Concat(troubled, slices.DeleteFunc(rows, func(row statusRow) bool { return row.trouble }))
	shown, width := rows, 0
	if len(rows) > statusRows {
		shown = rows[:statusRows-1]
	}
	for _, row := range shown {
		width = max(width, len(row.name))
	}
	for _, row := range shown {
		lines = append(lines, fmt.Sprintf("%-*s  %s", min(width, statusWidth/4), row.name, row.text))
	}
	if more := len(rows) - len(shown); more > 0 && len(troubled) > len(shown) {
		lines = append(lines, fmt.Sprintf("and %d more, %d in trouble: %s", more, len(troubled)-len(shown), seeAll))
	} else if more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more: %s", more, seeAll))
	}
	return lines
}

func boardRows(boards []status.Board) (rows []statusRow) {
	for _, board := range boards {
		text := "present"
		if !board.Present {
			text = "MISSING"
		} else if board.Assumed {
			text = "assumed present"
		}
		if board.Unfinished {
			text += ", FLASH UNFINISHED"
		}
		if text += ", " + board.Board; board.Port != "" {
			text += " at " + board.Port
		}
		rows = append(rows, statusRow{board.Name, text, !board.Present || board.Unfinished})
	}
	return rows
}

func jobRows(jobs []status.Job) (rows []statusRow) {
	for _, j := range jobs {
		text, failed := j.State, j.LastRun != nil && !j.LastRun.OK
		if j.State == "scheduled" {
			text = "next " + job{State: j.State, NextRun: j.NextRun}.next()
		}
		switch {
		case j.LastRun == nil:
			text += ", never run"
		case failed && j.Failures > 1:
			text += fmt.Sprintf(", FAILED %d times, last %s", j.Failures, localTime(j.LastRun.Time))
		case failed:
			text += ", FAILED " + localTime(j.LastRun.Time)
		default:
			text += ", ok " + localTime(j.LastRun.Time)
		}
		rows = append(rows, statusRow{j.ID, text, failed})
	}
	return rows
}

func outboxLines(outbox *status.Outbox, seeAll string) []string {
	if outbox == nil || outbox.Waiting+outbox.Dropped+outbox.DeadLetters == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("%d waiting, %d dropped, %d refused for good: %s", outbox.Waiting, outbox.Dropped, outbox.DeadLetters, seeAll)}
	for _, r := range outbox.Recipients {
		if r.Blocked != nil { // the longest queue comes first
			return append(lines, fmt.Sprintf("%s/%s: %s", r.Channel, r.Recipient, r.Blocked.Message))
		}
	}
	return lines
}

func stateLine(state status.State, seeLoss string) string {
	line := fmt.Sprintf("%s, with %s free", roughSize(state.Bytes), roughSize(state.DiskFree))
	if state.DiskFull {
		line += "; DISK FULL, so new work is refused"
	}
	if state.Lost {
		line += "; SOME WAS LOST: " + seeLoss
	}
	return line
}

func failureRows(failures []status.Failure) (rows []statusRow) {
	for _, failure := range failures {
		text := failure.What
		if failure.Count > 1 {
			text += fmt.Sprintf(" (%d times)", failure.Count)
		}
		if failure.Message != "" {
			text += ": " + failure.Message
		}
		rows = append(rows, statusRow{name: localTime(failure.Time), text: text})
	}
	return rows
}
