// Package doctor offers the tool that looks for what goes wrong on a host, and says
// how to put it right.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Status is how much a [Finding] matters.
type Status string

// The statuses, from the best.
const (
	OK      Status = "ok"
	Off     Status = "off" // something optional is not set up
	Warning Status = "warning"
	Fault   Status = "fault"
)

// Finding is one thing that a check saw.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report is the tool's result.
type Report struct {
	// Healthy is false if any finding is a [Fault].
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

// A Check looks at one thing, and changes nothing.
type Check func(context.Context) []Finding

// Patience is how long a check may take.
const Patience = 20 * time.Second

// Named is a check with the name under which it is reported if it hangs.
type Named struct {
	Name  string
	Check Check
}

// Tool makes these checks.
func Tool(checks ...Named) *tools.Tool {
	return tools.New(tools.Spec[struct{}]{
		Name: "doctor", Description: "Check this host's set-up, and say how to fix what is wrong.", Risk: []tools.Class{tools.Read},
	}, func(ctx context.Context, _ struct{}) (Report, error) { return Run(ctx, checks...), ctx.Err() })
}

// Run makes the checks side by side, and reports them in order. It does not wait
// for one that overruns, as a read from a dying card can.
func Run(ctx context.Context, checks ...Named) Report {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	found := make([][]Finding, len(checks))
	var all sync.WaitGroup
	for i, named := range checks {
		done := make(chan []Finding, 1)
		go named.send(ctx, done)
		all.Go(func() {
			select {
			case found[i] = <-done:
			case <-ctx.Done():
				found[i] = []Finding{{named.Name, Warning, "the check did not end within " + Patience.String(), "try again; `sudo dmesg` shows a failing disk or USB device"}}
			}
		})
	}
	all.Wait()
	findings := slices.Concat(found...)
	return Report{!slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Fault }), findings}
}

// send has its own goroutine, where the gate cannot catch a panic.
func (n Named) send(ctx context.Context, done chan<- []Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			done <- []Finding{{n.Name, Warning, fmt.Sprint("the check crashed: ", cause), "report this as a bug in edgeclaw"}}
		}
	}()
	done <- n.Check(ctx)
}

// Explain makes a finding of an error and its hint.
func Explain(check string, status Status, err error) Finding {
	cause := tools.AsError(err)
	return Finding{check, status, cause.Message, cause.Hint}
}

// Sandbox says what confines programs, by running one.
func Sandbox(box *sandbox.Sandbox) Check {
	return func(ctx context.Context) []Finding {
		name, whyNone := box.InForce(ctx)
		if whyNone == nil {
			return []Finding{{Check: "sandbox", Status: OK, Detail: name + " is in force"}}
		}
		cause := tools.AsError(whyNone)
		if name == sandbox.None {
			return []Finding{{"sandbox", Warning, cause.Message + ", so programs run unconfined", cause.Hint}}
		}
		return []Finding{{"sandbox", Fault, cause.Message + ", so no program runs", cause.Hint}}
	}
}

// SwitchedOff names the tools that lack a program or a setting, with one finding for each cause.
func SwitchedOff(list func() []tools.Info) Check {
	return func(context.Context) (findings []Finding) {
		var causes []Finding
		affected := map[Finding][]string{}
		for _, tool := range list() {
			if tool.Enabled {
				continue
			}
			cause := Finding{"tools", Off, tool.Reason.Message, tool.Reason.Hint}
			if affected[cause] == nil {
				causes = append(causes, cause)
			}
			affected[cause] = append(affected[cause], tool.Name)
		}
		for _, cause := range causes {
			cause.Detail = strings.Join(affected[cause], ", ") + ": " + cause.Detail
			findings = append(findings, cause)
		}
		return findings
	}
}
