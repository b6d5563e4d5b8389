package nucleo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/childenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	openOCDPatience = 30 * time.Second
	openOCDReady    = "edgeclaw is served"
)

// openOCD is a server that we started. A nil one has nothing to stop or explain.
type openOCD struct {
	address string
	log     openOCDLog
	end     context.CancelFunc
	exited  chan struct{}
	status  error // once it has exited
}

func (w *debugWay) startOpenOCD(ctx context.Context, purpose peripherals.Purpose) (*openOCD, error) {
	board := w.options.Board
	if board.OpenOCD == "" {
		return nil, tools.Errorf(tools.Unavailable, "OpenOCD has no script for a %s", board.Name).
			WithHint(`start its GDB server, and set gdb = "HOST:PORT" in config.toml`)
	}
	probe, err := w.probe()
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("openocd")
	if err != nil {
		return nil, tools.Errorf(tools.Unavailable, "OpenOCD is not installed").
			WithHint("run `sudo apt install openocd`, or set way = \"drive\" in config.toml, which needs nothing but cannot back up or verify")
	}
	var args []string
	for _, command := range append(openOCDScript(probe, board.OpenOCD, purpose), "echo "+tclWord(openOCDReady)) {
		args = append(args, "-c", command)
	}
	server := launchOpenOCD(program, args)
	limit := time.NewTimer(openOCDPatience)
	defer limit.Stop()
	select {
	case server.address = <-server.log.ready:
		if server.address != "" {
			return server, nil
		}
		err = errors.New("it opened no GDB port")
	case <-server.exited:
		if err = cmp.Or(server.status, errors.New("it ended")); server.log.errors() == "" {
			err = fmt.Errorf("%w after printing %q", err, server.log.last)
		}
	case <-limit.C:
		err = fmt.Errorf("it was not ready within %v", openOCDPatience)
	case <-ctx.Done():
		server.stop()
		return nil, ctx.Err()
	}
	server.stop()
	return nil, server.explain(openOCDFailure(server.log.errors(), err))
}

func launchOpenOCD(program string, args []string) *openOCD {
	life, end := context.WithCancel(context.Background())
	server := &openOCD{end: end, exited: make(chan struct{}), log: openOCDLog{ready: make(chan string, 1)}}
	command := exec.CommandContext(life, program, args...)
	command.Dir = "/" // it looks for scripts in its working folder first
	command.Env = childenv.Plain("OPENOCD_")
	command.Stdout, command.Stderr = &server.log, &server.log
	command.SysProcAttr = openOCDAttributes()
	// Killed outright, it can leave an ST-Link wedged.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 5 * time.Second
	go func() {
		defer close(server.exited)
		// Linux ties a child's life to the thread that started it, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		server.status = command.Run()
	}()
	return server
}

func (o *openOCD) stop() {
	if o != nil {
		o.end()
		<-o.exited
	}
}

// explain adds OpenOCD's own words to an error, since nobody else sees its log.
func (o *openOCD) explain(err error) error {
	if o == nil || o.log.errors() == "" || strings.Contains(err.Error(), o.log.errors()) {
		return err
	}
	return fmt.Errorf("%w (OpenOCD: %s)", err, o.log.errors())
}

func openOCDFailure(log string, cause error) error {
	code, fix := peripherals.NoAnswer, "check the board's power and the ST-Link's jumpers, and that the board in config.toml is the one that is plugged in"
	switch says := func(text string) bool { return strings.Contains(log, text) }; {
	case says("LIBUSB_ERROR_ACCESS"):
		code, fix = peripherals.PortDenied, "run `sudo usermod -aG plugdev $USER`, plug the board in again, and restart edgeclaw"
	case says("LIBUSB_ERROR_BUSY"), says("claim interface failed"):
		code, fix = peripherals.PortBusy, "stop the debugger that holds the ST-Link, or set gdb in config.toml to its server"
	case says("open failed"):
		code, fix = peripherals.PortMissing, "check the board's cable, and that no other debugger holds the ST-Link"
	case says("Can't find"), says("invalid command"), log == "": // to an unknown subcommand it only prints its usage
		code, fix = tools.Unavailable, "install OpenOCD 0.12 or later with its scripts, and check the board's openocd entry in the catalogue"
	}
	return tools.Errorf(code, "OpenOCD did not start: %v", cause).WithHint("%s", fix)
}

// openOCDLog follows what OpenOCD prints, and keeps only its last few errors.
type openOCDLog struct {
	// ready gets the GDB server's address once the script has run.
	ready chan string

	mu         sync.Mutex
	line       []byte
	last       string // that was not blank
	address    string
	complaints []string
}

func (l *openOCDLog) Write(data []byte) (int, error) {
	const maxLine = 200
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, value := range data {
		if value == '\n' {
			l.note(strings.TrimSpace(string(l.line)))
			l.line = l.line[:0]
		} else if len(l.line) < maxLine {
			l.line = append(l.line, value)
		}
	}
	return len(data), nil
}

func (l *openOCDLog) note(line string) {
	const maxComplaints = 4
	l.last = cmp.Or(line, l.last)
	var port uint16
	if _, err := fmt.Sscanf(line, "Info : Listening on port %d for gdb connections", &port); err == nil && l.address == "" {
		l.address = fmt.Sprintf("127.0.0.1:%d", port)
	}
	if line == openOCDReady && len(l.ready) == 0 {
		l.ready <- l.address
	}
	_, complaint, isError := strings.Cut(line, "Error: ")
	if !isError && (strings.HasPrefix(line, "invalid command") || strings.HasPrefix(line, "Can't find")) {
		complaint = line
	}
	if complaint != "" && !slices.Contains(l.complaints, complaint) {
		l.complaints = append(l.complaints[max(0, len(l.complaints)+1-maxComplaints):], complaint)
	}
}

func (l *openOCDLog) errors() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.complaints, "; ")
}
