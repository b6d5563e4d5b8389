package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

type flashReport struct {
	Outcome      string
	UnitsWritten int `json:"units_written"`
	Verified     bool
	Unprotected  map[peripherals.Protection]string
	Diagnosis    struct{ State string }
}

func (s *suite) hasDebugLink() bool { return s.route.Way == "gdb" }

func (s *suite) identify(ctx context.Context) (string, error) {
	var info struct {
		Answered   peripherals.Identity
		Mismatches []string
	}
	if err := s.startDaemon(); err != nil {
		return "", err
	}
	if err := s.call(ctx, &info, "hardware_board_info", object{"probe": true}); err != nil {
		return "", err
	}
	if info.Mismatches != nil {
		return "", errors.New(strings.Join(info.Mismatches, "; "))
	}
	note := "signature " + cmp.Or(info.Answered.Signature, "not told")
	if info.Answered.Bootloader != "" {
		note += ", " + info.Answered.Bootloader
	}
	if info.Answered.Baud != 0 {
		note += fmt.Sprintf(" at %d baud", info.Answered.Baud)
	}
	return note, nil
}

func (s *suite) flash(ctx context.Context, flash []byte, args object) (report flashReport, err error) {
	path := filepath.Join(s.home, "workspace", "test.hex")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, s.image(flash).IntelHex(), 0o600)); err != nil {
		return report, err
	}
	args["path"], s.overwritten = filepath.Base(path), true
	err = s.call(ctx, &report, "hardware_flash", args)
	return report, err
}

func (s *suite) flashFirst(ctx context.Context) (string, error) {
	report, err := s.flash(ctx, s.testProgram(1), object{})
	if err != nil {
		return "", err
	}
	if !report.Verified {
		return "", errors.New("the flash was not verified")
	}
	return fmt.Sprint(report.UnitsWritten, " units written"), s.holds(ctx, s.testProgram(1))
}

func (s *suite) flashAgain(ctx context.Context) (string, error) {
	report, err := s.flash(ctx, s.testProgram(1), object{})
	if err == nil && report.UnitsWritten != 0 {
		err = fmt.Errorf("%d units were written for no change", report.UnitsWritten)
	}
	return "nothing written", err
}

// changeAndRollBack turns bits both ways, which only a working erase can do.
func (s *suite) changeAndRollBack(ctx context.Context) (string, error) {
	changed := s.testProgram(1)
	changed[len(changed)-1] ^= 0xff
	report, err := s.flash(ctx, changed, object{})
	if err == nil {
		err = s.holds(ctx, changed)
	}
	if err == nil {
		err = s.call(ctx, nil, "hardware_rollback", nil)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprint(report.UnitsWritten, " units written"), s.holds(ctx, s.testProgram(1))
}

func (s *suite) undoBadProgram(ctx context.Context) (string, error) {
	note, bad, args := "it stayed silent", s.testProgram(2), object{"expect": "no program prints this", "expect_seconds": 0.5}
	if s.hasDebugLink() {
		note, bad, args = "its fault was diagnosed", s.crashing(2), object{}
	}
	switch report, err := s.flash(ctx, bad, args); {
	case err == nil:
		return "", errors.New("it was taken for healthy")
	case !hasCode(err, peripherals.Unhealthy) || report.Outcome != "rolled_back" || s.hasDebugLink() && report.Diagnosis.State != "fault":
		return "", err
	}
	return note, s.holds(ctx, s.testProgram(1))
}

func (s *suite) killMidWrite(ctx context.Context) (string, error) {
	kill := sync.OnceFunc(func() { s.stopDaemon(os.Kill) })
	_, err := s.flash(tools.WithProgress(ctx, func(p tools.Progress) {
		if p.Stage == "write" {
			kill()
		}
	}), s.testProgram(3), object{})
	select {
	case <-s.exited:
	default:
		return "", cmp.Or(err, errors.New("the flash reported no write"))
	}
	if err := s.startDaemon(); err != nil {
		return "", err
	}
	if err := s.holds(ctx, s.testProgram(3)); err != nil {
		return "", err
	}
	var history struct{ Versions []struct{ Recovered bool } }
	if err := s.call(ctx, &history, "hardware_flash_history", nil); err != nil {
		return "", err
	}
	if len(history.Versions) == 0 || !history.Versions[0].Recovered {
		return "", notHere("the flash ended before the kill")
	}
	return "the next one finished the flash", nil
}
