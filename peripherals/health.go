package peripherals

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// settleTime is how long a program runs before its core is looked at.
	settleTime   = 500 * time.Millisecond
	quotedOutput = 1 << 10
)

// compilePattern returns nil for "". ^ and $ match at each line.
func compilePattern(argument, text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	if _, err := regexp.Compile(text); err != nil {
		return nil, tools.Errorf(tools.InvalidArgs, "%s: %v", argument, err).WithHint(`put \ before each of ( ) [ ] + * ? that is meant as text`)
	}
	pattern := regexp.MustCompile("(?m)" + text)
	if pattern.MatchString("") {
		return nil, tools.Errorf(tools.InvalidArgs, "%s %s is met by a board that prints nothing", argument, names.Quote(text)).
			WithHint("give a word that the program prints")
	}
	return pattern, nil
}

// checkHealth judges the program that has just been started.
func (j *job) checkHealth(ctx context.Context, output *console.Watch) error {
	core, debuggable := j.member.Peripheral.(Debuggable)
	blank := j.record.Undoes != 0 && j.record.Restores == 0 // there was no program to go back to
	if j.record.Expect == "" && (!debuggable || blank) {
		return nil
	}
	tools.Report(ctx, tools.Progress{Stage: "health"})
	var problems []string
	settled := time.Now().Add(settleTime)
	if j.record.Expect != "" && !j.member.await(ctx, output, j.record.Patience+j.session.answered.StartDelay) {
		problems = append(problems, fmt.Sprintf("it did not print %s within %v", names.Quote(j.record.Expect), j.record.Patience))
	}
	if debuggable {
		time.Sleep(time.Until(settled))
		fault, err := core.Fault(ctx)
		if err != nil {
			problems = append(problems, "its core could not be looked at: "+err.Error())
		} else if fault != "" || problems != nil {
			problems = append(problems, j.diagnose(ctx, fault)...)
		}
	}
	if j.report.Health = "ok"; problems == nil {
		return nil
	}
	j.report.Health, j.report.Console = "failed", tail(output.Text(), quotedOutput)
	return tools.Errorf(Unhealthy, "the new program is not healthy: %s", strings.Join(problems, ", and ")).
		WithHint("%s", describeOutput(j.report.Console))
}

// diagnose says what an unhealthy program is doing, while the board still holds it.
func (j *job) diagnose(ctx context.Context, fault string) (problems []string) {
	found, err := j.set.diagnoseHeld(ctx, j.member)
	if j.report.Diagnosis = found; fault != "" && (err != nil || !found.crashed()) {
		return []string{fault} // it may have been restarted since, as by its watchdog
	}
	if err != nil {
		return nil
	}
	return []string{found.Summary}
}

// await keeps the console open while it waits, for a port that a reset takes away.
func (m *member) await(ctx context.Context, output *console.Watch, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !output.Matched() && ctx.Err() == nil {
		_, _ = m.listen(ctx) // until it opens, there is nothing to match
		_ = clock.Sleep(ctx, 50*time.Millisecond)
	}
	return output.Matched()
}

func tail(text string, size int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-size):], "\ufffd")
}

func describeOutput(text string) string {
	text = strings.TrimSpace(text)
	text = tail(text[strings.LastIndex(text, "\n")+1:], 80)
	switch {
	case text == "":
		return "it printed nothing"
	case strings.Contains(text, "\ufffd"):
		return "it printed garbage, so baud in config.toml is probably not the program's speed"
	}
	return fmt.Sprintf("it last printed %q", text)
}
