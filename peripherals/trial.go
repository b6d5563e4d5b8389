package peripherals

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

// How hardware_test fails when its program has been flashed and has run.
const (
	// TestFailed is a line that matched the fail pattern, or a fault.
	TestFailed   tools.Code = "test_failed"
	TestTimedOut tools.Code = "test_timed_out"
)

const (
	// A silent core is looked at after firstLook, and then after twice as long each
	// time up to lastLook, since a look halts it for a moment.
	firstLook, lastLook = time.Second, 16 * time.Second
	maxTest             = 24 * time.Hour
	// maxRecoveredTest bounds the wait for pass when a test's flash is recovered.
	maxRecoveredTest = time.Minute
)

type testArgs struct {
	boardArgument
	Path     string         `json:"path,omitempty" jsonschema:"a HEX, ELF, BIN or S-record file in the workspace"`
	Data     []byte         `json:"data,omitempty" jsonschema:"or the file's bytes"`
	Code     string         `json:"code,omitempty" max:"262144" jsonschema:"or a whole Arduino sketch to compile"`
	Staged   string         `json:"staged,omitempty" max:"64" jsonschema:"or the sha256 of a file sent ahead"`
	SHA256   string         `json:"sha256,omitempty" jsonschema:"of the file"`
	Pass     string         `json:"pass" min:"1" max:"512" jsonschema:"a regular expression for the line that passes the test"`
	Fail     string         `json:"fail,omitempty" max:"512" jsonschema:"one for a line that fails it"`
	Timeout  float64        `json:"timeout_seconds,omitempty" default:"60" min:"0.1" max:"86400" jsonschema:"from the reset"`
	Address  *tools.Address `json:"address,omitempty" jsonschema:"where a BIN file goes"`
	Label    string         `json:"label,omitempty" max:"100" jsonschema:"for the history"`
	Backup   bool           `json:"backup,omitempty" default:"true"`
	Rollback bool           `json:"rollback,omitempty" default:"true" jsonschema:"put the old program back unless it passes"`
	Force    bool           `json:"force,omitempty" grant:"true" jsonschema:"pass the checks that say it can"`
}

// testReport is a test's result, or the details of its error.
type testReport struct {
	Board   string `json:"board"`
	Verdict string `json:"verdict"`
	// Line is the one that decided it.
	Line      *string    `json:"line,omitempty"`
	Fault     string     `json:"fault,omitempty"`
	Diagnosis *diagnosis `json:"diagnosis,omitempty"`
	Seconds   float64    `json:"seconds"`
	Lines     int        `json:"lines"`
	// Console is the log's end. The whole of it is the progress "log".
	Console   string          `json:"console"`
	LostBytes int             `json:"lost_bytes,omitempty"`
	Flash     json.RawMessage `json:"flash,omitempty"`
}

// trial takes the place of a flash's health check. So the board is held throughout,
// and a program that fails is neither left running nor remembered as good.
type trial struct {
	args      testArgs
	cancelled <-chan struct{}
	log       *testLog
	untap     func()
	output    *console.Watch
	report    testReport
}

type trialKey struct{}

// trial is nil for an ordinary flash, a recovery and a rollback.
func (j *job) trial(ctx context.Context) *trial {
	if j.record.Recovered || j.record.Outcome == history.Undoing {
		return nil
	}
	test, _ := ctx.Value(trialKey{}).(*trial)
	return test
}

func (s *Set) testTool() *tools.Tool {
	return tools.New(tools.Spec[testArgs]{
		Name: "hardware_test", Description: "Flash a test program, and judge it by what it prints.",
		Needs: func(args testArgs) (tools.Needs, error) {
			needs, err := args.forFlash().needs()
			if err != nil {
				err = tools.Errorf(tools.InvalidArgs, "hardware_test takes exactly one of path, data, code and staged").
					WithHint("give path for a file in the workspace, data for its bytes in base64, or code for a sketch")
			}
			return needs, err
		},
		Pin: func(ctx context.Context, args testArgs) (map[string]any, error) {
			return s.pinFlash(ctx, args.forFlash())
		},
		Risk: []tools.Class{tools.Flash, tools.Exec}, Timeout: flashTimeout + maxTest, HideFromModel: true, Available: availableIf[Programmable](s, memoryInReach),
	}, s.test)
}

func (s *Set) test(ctx context.Context, args testArgs) (*testReport, error) {
	pass, badPass := compilePattern("pass", args.Pass)
	fail, badFail := compilePattern("fail", args.Fail)
	if err := cmp.Or(badPass, badFail, checkHold(ctx, "timeout_seconds", seconds(args.Timeout))); err != nil {
		return nil, err
	}
	t := &trial{args: args, cancelled: ctx.Done(), log: newTestLog(pass, fail)}
	streamed := make(chan struct{})
	go func() {
		defer close(streamed)
		t.log.stream(ctx)
	}()
	flashed, err := s.flash(context.WithValue(ctx, trialKey{}, t), args.forFlash())
	t.stopLog()
	close(t.log.grown)
	<-streamed
	switch {
	case t.report.Verdict == "":
		return nil, err
	case err != nil:
		t.report.Flash = tools.AsError(err).Details
		return nil, tools.AsError(err).WithDetails(t.report)
	}
	t.report.Flash, err = json.Marshal(flashed)
	return &t.report, err
}

func (args testArgs) forFlash() (flash flashArgs) {
	flash.Path, flash.Data, flash.Address, flash.Label = args.Path, args.Data, args.Address, args.Label
	flash.Code, flash.Staged, flash.SHA256 = args.Code, args.Staged, args.SHA256
	flash.safeguards = safeguards{
		boardArgument: args.boardArgument, Backup: args.Backup, Rollback: args.Rollback, Force: args.Force,
		Expect: args.Pass, ExpectSeconds: min(args.Timeout, maxRecoveredTest.Seconds()),
	}
	return flash
}

// startLog is told just before the program starts. It does nothing to a nil trial.
func (t *trial) startLog(buffer *console.Buffer) {
	if t != nil && t.untap == nil {
		t.output, t.untap = buffer.Watch(nil), buffer.Tap(t.log.feed)
	}
}

func (t *trial) stopLog() {
	if t != nil && t.untap != nil {
		t.untap()
		t.log.endLine()
	}
}

// judge runs the test of the program that has just been started.
func (t *trial) judge(ctx context.Context, j *job) error {
	m, report, began := j.member, &t.report, time.Now()
	tools.Report(ctx, tools.Progress{Stage: "test"})
	cancelled := t.follow(ctx, m, began)
	report.Board, report.Seconds = m.Name(), time.Since(began).Round(time.Millisecond).Seconds()
	// What comes just after a verdict often explains it, or overturns it.
	time.Sleep(settleTime)
	if _, debuggable := m.Peripheral.(Debuggable); debuggable {
		if found, err := j.set.diagnoseHeld(ctx, m); err != nil {
			j.warn("its core could not be looked at: " + err.Error())
		} else if report.Diagnosis = found; found.crashed() {
			report.Fault = found.Summary
		}
	}
	t.stopLog()
	report.Lines, report.LostBytes, report.Console = t.log.lines, t.log.lost, tail(t.output.Text(), quotedOutput)
	failure := t.conclude(cancelled)
	if j.report.Health = "ok"; failure == nil {
		return nil
	}
	j.report.Health = "failed"
	return failure.WithHint("%s", describeOutput(report.Console))
}

// follow returns when a line or a fault has decided the test, or its time is up.
func (t *trial) follow(ctx context.Context, m *member, began time.Time) (cancelled bool) {
	core, debuggable := m.Peripheral.(Debuggable)
	looked, gap := began, firstLook
	for time.Since(began) < seconds(t.args.Timeout) {
		_, _ = m.listen(ctx) // a reset can take the port away for a while
		_, written := m.console.End()
		if t.log.decided(time.Since(written)) {
			return false
		}
		if written.After(looked) {
			looked, gap = written, firstLook
		}
		if debuggable && time.Since(looked) >= gap {
			// The last look says so if the core is out of reach.
			if t.report.Fault, _ = core.Fault(ctx); t.report.Fault != "" {
				return false
			}
			looked, gap = time.Now(), min(2*gap, lastLook)
		}
		select {
		case <-t.cancelled:
			return true
		case <-time.After(50 * time.Millisecond):
		}
	}
	t.report.Verdict = "timed_out" // a pass after this is too late
	return false
}

func (t *trial) conclude(cancelled bool) *tools.Error {
	switch report := &t.report; {
	case report.Fault != "":
		report.Verdict, report.Line = "faulted", t.log.failed
		return tools.Errorf(TestFailed, "the test faulted: %s", report.Fault)
	case t.log.failed != nil:
		report.Verdict, report.Line = "failed", t.log.failed
		return tools.Errorf(TestFailed, "the test failed: it printed %s", names.Quote(*report.Line))
	case cancelled:
		report.Verdict = "cancelled"
		return tools.Errorf(tools.Cancelled, "the test was interrupted")
	case report.Verdict == "timed_out":
		failure := tools.Errorf(TestTimedOut, "the test timed out: it did not print %s within %v", names.Quote(t.args.Pass), seconds(t.args.Timeout))
		if report.Diagnosis != nil {
			failure.Message += ", and " + report.Diagnosis.Summary
		}
		return failure
	}
	t.report.Verdict, t.report.Line = "passed", t.log.passed
	return nil
}
