package peripherals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/boards"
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
}

// Set is the host's peripherals. Calls to one of them queue in order, and calls
// to different ones run side by side. It is safe for concurrent use.
type Set struct {
	options   Options
	workspace *workspace.Workspace

	mu      sync.Mutex
	members []*member
}

type member struct {
	Peripheral
	turn chan struct{} // full while a call has the board
}

// NewSet returns a set with no peripherals, whose tools are therefore off.
func NewSet(options Options) *Set {
	if options.Catalogue == nil {
		options.Catalogue = boards.Builtin()
	}
	return &Set{options: options, workspace: workspace.New(options.Workspace)}
}

// Add makes a peripheral available to the tools. The set will close it.
func (s *Set) Add(peripheral Peripheral) error {
	if err := names.CheckDevice(peripheral.Name()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.members, func(m *member) bool { return strings.EqualFold(m.Name(), peripheral.Name()) }) {
		return fmt.Errorf("two boards are named %q", peripheral.Name())
	}
	s.members = append(s.members, &member{Peripheral: peripheral, turn: make(chan struct{}, 1)})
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
		errs = append(errs, m.Close())
		<-m.turn
	}
	return errors.Join(errs...)
}

// Tools returns the hardware_* tools.
func (s *Set) Tools() []*tools.Tool {
	return []*tools.Tool{s.boardInfoTool(), s.memoryMapTool(), s.memoryReadTool(), s.flashTool(), s.listTool()}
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
		WithHint("add a [[peripherals.boards]] entry to config.toml, with its board and path")
}

// boardArgument is part of every hardware tool's arguments.
type boardArgument struct {
	Board string `json:"board,omitempty" jsonschema:"the board's name; optional if there is only one"`
}

// find takes a board's name, or else a catalogue id that only one board has. It
// never picks among several.
func (s *Set) find(name string) (*member, error) {
	var all []string
	var fitting []*member
	for _, m := range s.snapshot() {
		if strings.EqualFold(m.Name(), name) {
			return m, nil
		}
		if name == "" || strings.EqualFold(m.Board().ID, name) {
			fitting = append(fitting, m)
		}
		all = append(all, m.Name())
	}
	switch len(fitting) {
	case 1:
		return fitting[0], nil
	case 0:
		return nil, tools.Errorf(tools.InvalidArgs, "there is no board named %s", names.Quote(name)).
			WithHint("%s", names.Suggest(name, all))
	}
	return nil, tools.Errorf(tools.InvalidArgs, "%d boards could be meant", len(fitting)).
		WithHint("set board to one of: %s", strings.Join(all, ", "))
}

func (s *Set) findProgrammable(name string) (*member, Programmable, error) {
	m, err := s.find(name)
	if err != nil {
		return nil, nil, err
	}
	target, ok := m.Peripheral.(Programmable)
	if !ok {
		return nil, nil, tools.Errorf(tools.Unavailable, "%s has no memory that edgeclaw can reach", m.Name())
	}
	return m, target, nil
}

// take waits for the board's turn.
func (m *member) take(ctx context.Context) (release func(), err error) {
	release = func() { <-m.turn }
	select {
	case m.turn <- struct{}{}:
		return release, nil
	default:
	}
	tools.Report(ctx, tools.Progress{Stage: "wait", Note: "another call is using " + m.Name()})
	select {
	case m.turn <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s: %w", m.Name(), ctx.Err())
	}
}

// withLink runs use on an open link, and lets the board run again whatever happens.
func (s *Set) withLink(ctx context.Context, name string, use func(Link) error) (err error) {
	m, target, err := s.findProgrammable(name)
	if err != nil {
		return err
	}
	release, err := m.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	tools.Report(ctx, tools.Progress{Stage: "connect"})
	link, err := target.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := link.Close(context.WithoutCancel(ctx)); err == nil {
			err = closeErr
		}
	}()
	return use(link)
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
