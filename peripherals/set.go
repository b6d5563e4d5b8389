package peripherals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/history"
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
	// Journal makes backups and history outlive the process. Without one they are
	// kept in memory.
	Journal Journal
	// HistoryBytes bounds the kept images, as compressed. The default is 32 MiB.
	HistoryBytes int
	// Compile returns the ELF of an Arduino sketch. Without it, code is refused.
	Compile func(ctx context.Context, fqbn, code string) ([]byte, error)
	// OnEvent hears of each flash, recovery, unplugging and plugging in. details
	// becomes a JSON object.
	OnEvent func(name string, details any)
	Logger  *slog.Logger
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
		options.Journal = &memoryJournal{values: map[string][]byte{}}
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

// Tools returns the tools that use the peripherals.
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

func (s *Set) available() error {
	if len(s.snapshot()) > 0 {
		return nil
	}
	return tools.Errorf(tools.Unavailable, "no board is configured").
		WithHint("plug one in and run `edgeclaw peripheral add`, or add a [[peripherals.boards]] entry to config.toml")
}

// boardArgument is part of every hardware tool's arguments.
type boardArgument struct {
	Board string `json:"board,omitempty" jsonschema:"the board's name; optional if there is only one"`
}

// find takes a board's name, or else a catalogue id that only one board has. It
// never picks among several.
func (s *Set) find(name string) (*member, error) {
	m, _, err := findAble[Peripheral](s, name, "")
	return m, err
}

// findAble is find for a board with some ability. With no name, only those that
// have it count. lack completes "the board has no".
func findAble[T Peripheral](s *Set, name, lack string) (m *member, able T, err error) {
	var all []string
	var fitting []*member
	members := s.snapshot()
	for _, m := range members {
		if strings.EqualFold(m.Name(), name) {
			fitting = []*member{m}
			break
		}
		if _, has := m.Peripheral.(T); name == "" && (has || len(members) == 1) || strings.EqualFold(m.Board().ID, name) {
			fitting = append(fitting, m)
		}
		all = append(all, m.Name())
	}
	switch {
	case len(fitting) > 1:
		all = all[:0]
		for _, m := range fitting {
			all = append(all, m.Name())
		}
		return nil, able, tools.Errorf(tools.InvalidArgs, "%d boards could be meant", len(fitting)).
			WithHint("set board to one of: %s", strings.Join(all, ", "))
	case len(fitting) == 0 && name == "":
		return nil, able, tools.Errorf(tools.Unavailable, "no board has %s", cmp.Or(lack, "been configured")).WithHint("peripheral_list shows the boards")
	case len(fitting) == 0:
		return nil, able, tools.Errorf(tools.InvalidArgs, "there is no board named %s", names.Quote(name)).
			WithHint("%s", names.Suggest(name, all))
	}
	able, has := fitting[0].Peripheral.(T)
	if !has {
		return nil, able, tools.Errorf(tools.Unavailable, "%s has no %s", fitting[0].Name(), lack).WithHint("peripheral_list shows the boards")
	}
	return fitting[0], able, nil
}

// availableIf switches a tool on while some board has the ability.
func availableIf[T Peripheral](s *Set, lack string) func() error {
	return func() error {
		if err := s.available(); err != nil || slices.ContainsFunc(s.snapshot(), func(m *member) bool { _, has := m.Peripheral.(T); return has }) {
			return err
		}
		return tools.Errorf(tools.Unavailable, "no board has %s", lack).WithHint("peripheral_list shows the boards")
	}
}

const memoryInReach = "memory that edgeclaw can reach"

func (s *Set) findProgrammable(name string) (*member, Programmable, error) {
	return findAble[Programmable](s, name, memoryInReach)
}

// withLink runs use on an open link, and lets the board run again whatever happens.
func (s *Set) withLink(ctx context.Context, name string, use func(Link) error) error {
	m, target, err := s.findProgrammable(name)
	if err != nil {
		return err
	}
	release, err := m.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	// A board that cannot be recovered can still be worth a look.
	_ = s.recover(ctx, m)
	j := s.jobFor(m, target)
	defer j.leave(ctx)
	// Whatever chip answers is worth a look, too.
	j.session.purpose, j.session.anyChip = ForReading, true
	if err := j.session.open(ctx); err != nil {
		return err
	}
	return cmp.Or(use(j.session.link), j.session.close(ctx))
}

// identify adds the chip's name to what the link heard.
func (s *Set) identify(link Link) Identity {
	identity := link.Identity()
	identity.Chip = s.options.Catalogue.ChipName(identity.Signature)
	return identity
}

// linkNeeds is what it takes to look at a board's memory.
func (s *Set) linkNeeds(name string) (tools.Needs, error) {
	needs := tools.Needs{All: []tools.Class{tools.Read}}
	_, target, err := s.findProgrammable(name)
	if err == nil && target.Route().Resets {
		needs.OneOf = []tools.Class{tools.Actuate, tools.Flash}
	}
	return needs, err
}
