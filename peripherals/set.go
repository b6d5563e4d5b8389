package peripherals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options configure a [Set].
type Options struct {
	// Catalogue names a chip that answers in place of the expected one. The
	// default is the built-in one.
	Catalogue *boards.Catalogue
	// Workspace is the folder from which hardware_flash reads a path.
	Workspace string
	// Downloads is a folder, outside the workspace, for unfinished downloads.
	Downloads string
	// Proxy chooses a download's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
	// Journal makes backups and history outlive the process. Without one they are
	// kept in memory.
	Journal Journal
	// HistoryBytes bounds the kept images, as compressed. The default is 32 MiB.
	HistoryBytes int
	// Compile returns the ELF of an Arduino sketch. Without it, code is refused.
	Compile func(ctx context.Context, fqbn, code string) ([]byte, error)
	// Staged returns the file with this SHA-256, which was sent ahead of its flash,
	// once it has checked that hash. Without it, staged is refused.
	Staged func(sha256 string) ([]byte, error)
	// OnEvent hears of each flash, recovery, unplugging and plugging in. details
	// becomes a JSON object.
	OnEvent func(name string, details any)
	// Logger hears of trouble that no call is told of. The default discards it.
	Logger *slog.Logger
}

// Set is the host's peripherals. Calls to one of them queue in order, and calls
// to different ones run side by side. It is safe for concurrent use.
type Set struct {
	options   Options
	workspace *workspace.Workspace
	history   *history.History
	watched   atomic.Bool

	mu      sync.Mutex
	members []*member
}

// NewSet returns a set with no peripherals, whose tools are therefore off.
func NewSet(options Options) *Set {
	if options.Catalogue == nil {
		options.Catalogue = boards.Builtin()
	}
	if options.Journal == nil {
		options.Journal = &history.Memory{}
	}
	if options.OnEvent == nil {
		options.OnEvent = func(string, any) {}
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Set{
		options: options, workspace: workspace.New(options.Workspace),
		history: history.New(options.Journal, cmp.Or(options.HistoryBytes, 32<<20)),
	}
}

// Add makes a peripheral available to the tools. The set will close it.
func (s *Set) Add(peripheral Peripheral, settings Settings) error {
	if err := names.CheckDevice(peripheral.Name()); err != nil {
		return err
	}
	identify, err := compilePattern("identify", settings.Identify)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.members, func(m *member) bool { return strings.EqualFold(m.Name(), peripheral.Name()) }) {
		return fmt.Errorf("two boards are named %q", peripheral.Name())
	}
	m := &member{
		Peripheral: peripheral, settings: settings, identify: identify, stopped: s.history.Stopped(peripheral.Name()),
		turn: make(chan struct{}, 1), used: make(chan struct{}, 1),
	}
	if err := cmp.Or(m.setUpPins(), m.setUpConsole()); err != nil {
		return err
	}
	s.members = append(s.members, m)
	return nil
}

// Peripherals lists the peripherals in the order they were added.
func (s *Set) Peripherals() []Peripheral {
	var list []Peripheral
	for _, m := range s.snapshot() {
		list = append(list, m.Peripheral)
	}
	return list
}

// Find returns the peripheral that hardware_flash takes a board argument to mean.
func (s *Set) Find(board string) (Programmable, error) {
	_, target, err := s.findProgrammable(board)
	return target, err
}

// Close waits for each peripheral's calls, then closes it.
func (s *Set) Close() error {
	var errs []error
	for _, m := range s.snapshot() {
		m.turn <- struct{}{}
		s.unmark(m)
		errs = append(errs, m.Close())
		<-m.turn
	}
	return errors.Join(errs...)
}

// Tools returns the tools that use the peripherals. Those of [Settings.Commands] are
// only for the peripherals added so far.
func (s *Set) Tools() []*tools.Tool {
	return slices.Concat(
		[]*tools.Tool{s.listTool(), s.boardInfoTool(), s.memoryMapTool(), s.memoryReadTool(), s.serialReadTool()},
		[]*tools.Tool{s.flashTool(), s.historyTool(), s.rollbackTool()},
		s.inspectTools(), s.controlTools(), s.pinTools(), s.consoleTools(), s.powerTools(),
	)
}

func (s *Set) snapshot() []*member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.members)
}
