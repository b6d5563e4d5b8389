package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/peripherals/host"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	powerCommandTime = 20 * time.Second
	powerOutputKept  = 1 << 10
)

// powerSwitch returns nil for a board with no power table.
func (a *App) powerSwitch(entry config.Board) (func(context.Context, bool) error, error) {
	power := entry.Power
	if power == nil {
		return nil, nil
	}
	const example = `write power = { gpio = "GPIO17" }, or power = { on = ["uhubctl", "-p", "2", "-a", "on"], off = [...] }`
	if power.GPIO != "" {
		if power.On != nil || power.Off != nil {
			return nil, tools.Errorf(tools.InvalidArgs, "power has both a gpio and a command").WithHint(example)
		}
		wire, err := a.boards.host.Wire(entry.Name, host.Power, power.GPIO)
		return func(_ context.Context, on bool) error { return wire.Set(on) }, err
	}
	for _, command := range [][]string{power.On, power.Off} {
		switch {
		case len(command) == 0 || command[0] == "":
			return nil, tools.Errorf(tools.InvalidArgs, "power needs a gpio, or a command for on and one for off").WithHint(example)
		case len(command) == 1 && strings.Contains(command[0], " ") && !strings.Contains(command[0], "/"):
			return nil, tools.Errorf(tools.InvalidArgs, "power has a whole command in one word, and no shell will split it").WithHint(example)
		}
	}
	folder := filepath.Dir(a.config.Path)
	return func(ctx context.Context, on bool) error {
		if on {
			return runPowerCommand(ctx, folder, a.config.Environ(), power.On, powerCommandTime)
		}
		// What cannot be switched on again is not switched off.
		if err := findProgram(folder, power.On[0]); err != nil {
			return err
		}
		return runPowerCommand(ctx, folder, a.config.Environ(), power.Off, powerCommandTime)
	}, nil
}

func findProgram(folder, program string) error {
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(folder, program)
	}
	_, err := exec.LookPath(program)
	if errors.Is(err, fs.ErrPermission) {
		return tools.Errorf(tools.Unavailable, "%s may not be run", program).WithHint("make it executable for this user")
	} else if err != nil {
		return tools.Errorf(tools.Unavailable, "%s is not installed", program).WithHint("install it, or give its whole path in power in config.toml")
	}
	return nil
}

// runPowerCommand runs outside the sandbox: the command is the config's own, and
// needs a device or the network.
func runPowerCommand(ctx context.Context, folder string, env, words []string, limit time.Duration) error {
	if err := findProgram(folder, words[0]); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var output lastOutput
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env = env
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = folder, &output, &output, time.Second
	// In a session of its own it cannot ask for a password, and Ctrl-C does not reach it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	// Its arguments may hold a smart plug's password.
	code, what := tools.Failed, fmt.Sprintf("%s failed (%v)", words[0], err)
	if ctx.Err() != nil {
		code, what = tools.Timeout, fmt.Sprintf("%s did not end within %v", words[0], limit)
	}
	if text := strings.TrimSpace(strings.ToValidUTF8(string(output), "\ufffd")); text != "" {
		what += ": " + text
	}
	return tools.Errorf(code, "%s", what).WithHint("try the command from power in config.toml by hand, as the user that edgeclaw runs as")
}

type lastOutput []byte

func (o *lastOutput) Write(data []byte) (int, error) {
	*o = append(*o, data...)
	*o = (*o)[max(0, len(*o)-powerOutputKept):]
	return len(data), nil
}
