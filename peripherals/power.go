package peripherals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// minPowerOff is kept even when a cycle is cancelled: a dip leaves some chips
	// neither reset nor running.
	minPowerOff  = 500 * time.Millisecond
	powerOnTries = 3
	powerPoll    = 100 * time.Millisecond
)

type powerArgs struct {
	boardArgument
	Action      string  `json:"action" enum:"on,off,cycle"`
	OffSeconds  float64 `json:"off_seconds,omitempty" default:"2" min:"0.5" max:"60"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" default:"20" min:"0" max:"120" jsonschema:"for the board to come back"`
}

type powerResult struct {
	Board string `json:"board"`
	Power string `json:"power"`
	// Present is whether the board's port is there now.
	Present bool   `json:"present"`
	Note    string `json:"note,omitempty"`
}

func (s *Set) powerTools() []*tools.Tool {
	actuate := []tools.Class{tools.Actuate}
	return []*tools.Tool{tools.New(tools.Spec[powerArgs]{
		Name: "hardware_power", Description: "Switch a board's power on or off, or cycle it.", Risk: actuate, Timeout: queuedTimeout + 5*time.Minute,
		Available: func() error {
			if err := s.available(); err != nil || len(s.switchable()) > 0 {
				return err
			}
			return noPowerSwitch("no board has a")
		},
		Needs: func(args powerArgs) (tools.Needs, error) {
			_, err := s.findSwitchable(args.Board)
			return tools.Needs{All: actuate}, err
		},
	}, s.switchPower)}
}

func noPowerSwitch(subject string) error {
	return tools.Errorf(tools.Unavailable, "%s power switch", subject).
		WithHint(`add power = { gpio = "GPIO17" }, or power = { on = [...], off = [...] }, to the board's entry in config.toml`)
}

func (s *Set) switchable() []*member {
	return slices.DeleteFunc(s.snapshot(), func(m *member) bool { return m.settings.Power == nil })
}

func (s *Set) findSwitchable(name string) (*member, error) {
	if only := s.switchable(); name == "" && len(only) == 1 {
		return only[0], nil
	}
	m, err := s.find(name)
	if err == nil && m.settings.Power == nil {
		return nil, noPowerSwitch(m.Name() + " has no")
	}
	return m, err
}

func (s *Set) switchPower(ctx context.Context, args powerArgs) (result powerResult, err error) {
	m, err := s.findSwitchable(args.Board)
	if err != nil {
		return result, err
	}
	// With the turn, no flash is under way, and the watcher takes no cycle for an unplugging.
	release, err := m.take(ctx)
	if err != nil {
		return result, err
	}
	defer release()
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	defer m.wakeWatcher()
	m.generation++
	result = powerResult{Board: m.Name(), Power: "on"}
	switch args.Action {
	case "off":
		result.Power = "off"
		if err = m.powerOff(ctx); err == nil {
			m.awaitPort(ctx, false, min(seconds(args.WaitSeconds), 2*time.Second))
		}
	case "on":
		err = m.powerOn(ctx)
	default:
		result.Note, err = m.cyclePower(ctx, seconds(args.OffSeconds))
	}
	if err != nil {
		return result, err
	}
	s.options.OnEvent("board_power", map[string]string{"board": m.Name(), "action": args.Action})
	if result.Power == "on" {
		err = m.awaitReturn(ctx, seconds(args.WaitSeconds))
	}
	if result.Present = m.hasPort(); result.Power == "off" && !s.watched.Load() {
		result.Note = "with no daemon a GPIO is let go when this command ends, and may not keep the power off"
	}
	return result, err
}

func (m *member) powerOff(ctx context.Context) error {
	tools.Report(ctx, tools.Progress{Stage: "power", Note: "off"})
	if err := m.settings.Power(context.WithoutCancel(ctx), false); err != nil {
		return fmt.Errorf("%s could not be switched off: %w", m.Name(), err)
	}
	return nil
}

// powerOn outlasts its caller: nobody may be there to try again.
func (m *member) powerOn(ctx context.Context) error {
	tools.Report(ctx, tools.Progress{Stage: "power", Note: "on"})
	for try := 1; ; try++ {
		err := m.settings.Power(context.WithoutCancel(ctx), true)
		if err == nil {
			return nil
		}
		if try == powerOnTries {
			return fmt.Errorf("%s could not be switched on, and may be off: %w", m.Name(), err)
		}
		time.Sleep(time.Second)
	}
}

// cyclePower ends by switching on, even if switching off seemed to fail.
func (m *member) cyclePower(ctx context.Context, off time.Duration) (note string, err error) {
	if err = m.powerOff(ctx); err == nil {
		time.Sleep(minPowerOff)
		if err = clock.Sleep(ctx, off-minPowerOff); err != nil {
			err = fmt.Errorf("%s was switched on again early: %w", m.Name(), err)
		}
	}
	if m.hasPort() {
		note = "its port did not go away, so nothing shows that the power was cut, or that the board is back"
	}
	return note, cmp.Or(m.powerOn(ctx), err)
}

// awaitReturn has no complaint if there is no time to wait.
func (m *member) awaitReturn(ctx context.Context, patience time.Duration) error {
	if patience == 0 || m.awaitPort(ctx, true, patience) {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s is switched on, and was not waited for: %w", m.Name(), ctx.Err())
	}
	return tools.Errorf(PortMissing, "%s is switched on, but did not come back within %v", m.Name(), patience).
		WithHint(`check its cable, and that power in config.toml is the right way round ("!" inverts a GPIO)`)
}

func (m *member) awaitPort(ctx context.Context, present bool, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); m.hasPort() != present; {
		if !time.Now().Before(deadline) || clock.Sleep(ctx, powerPoll) != nil {
			return false
		}
	}
	return true
}

// hasPort is stricter than a route, which counts a board that a reset line could bring back.
func (m *member) hasPort() bool {
	if plugged, ok := m.Peripheral.(interface{ Present() bool }); ok {
		return plugged.Present()
	}
	return m.route().Present
}
