package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) doctorCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check this host's set-up, and say how to fix what is wrong", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := c.askDoctor(command.Context())
			if err != nil {
				return err
			}
			if c.json {
				_ = c.printReply(report) // c.out has its own failures
			} else {
				c.printFindings(report.Findings, all)
			}
			if !report.Healthy {
				return exitStatus(exitFailed)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&all, "all", false, "also list each tool that is off, and what it lacks")
	return command
}

// askDoctor has a report even when a bad config or state keeps the tool from running.
func (c *cli) askDoctor(ctx context.Context) (doctor.Report, error) {
	fleet := make(chan []doctor.Finding, 1)
	go func() { fleet <- c.checkFleet(ctx) }()
	reply, findings := c.send(ctx, "doctor", nil), <-fleet
	if !reply.OK && c.client != nil && c.device == "" && ctx.Err() == nil && reply.Error.Code != tools.Denied {
		return app.DoctorWithoutApp(ctx, c.client.Home, reply.Error), nil
	}
	var report doctor.Report
	err := decodeReply("doctor", reply, &report)
	if err == nil {
		c.client.AddPortHolders(ctx, &report)
		report.Findings = append(report.Findings, findings...)
		report.Healthy = isHealthy(report.Findings)
	}
	return report, err
}

// checkFleet tries the operator's login from here, since a daemon may lack its password.
func (c *cli) checkFleet(ctx context.Context) []doctor.Finding {
	if settings, err := c.loadConfig(); err != nil || c.device != "" || settings.Fleet.Broker+settings.Fleet.Username+settings.Fleet.CertFile == "" {
		return nil
	}
	if _, err := c.openOperator(ctx); err != nil {
		return []doctor.Finding{doctor.Explain("fleet", doctor.Fault, err)}
	}
	return []doctor.Finding{{Check: "fleet", Status: doctor.OK, Detail: "the broker takes the operator's login"}}
}

func (c *cli) printFindings(findings []doctor.Finding, all bool) {
	toolsOff := 0
	for _, finding := range findings {
		if finding.Check == "tools" && !all {
			listed, _, _ := strings.Cut(finding.Detail, ": ")
			toolsOff += len(strings.Fields(listed))
			continue
		}
		fmt.Fprintf(&c.out, "%-8s %s: %s\n", finding.Status, finding.Check, tty.Printable(finding.Detail))
		if finding.Fix != "" {
			fmt.Fprintf(&c.out, "%-8s fix: %s\n", "", tty.Printable(finding.Fix))
		}
	}
	if toolsOff > 0 {
		fmt.Fprintf(&c.out, "%-8s tools: %d not set up; %s says what each lacks\n", doctor.Off, toolsOff, c.again("doctor --all"))
	}
	if isHealthy(findings) {
		fmt.Fprintln(&c.out, "No faults.")
	}
}

func isHealthy(findings []doctor.Finding) bool {
	return !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fault })
}
