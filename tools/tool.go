package tools

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// Class is a kind of risk. Policy allows, asks for or denies classes.
type Class string

// The risk classes.
const (
	Read    Class = "read"    // looks, and changes nothing
	Write   Class = "write"   // changes the workspace or stored state
	Net     Class = "net"     // reaches the network
	Exec    Class = "exec"    // runs a program
	Model   Class = "model"   // puts a prompt to the model
	Capture Class = "capture" // uses a camera or the screen
	Actuate Class = "actuate" // drives a pin or resets a board
	Flash   Class = "flash"   // changes a board's program
)

// Classes lists every risk class.
func Classes() []Class { return []Class{Read, Write, Net, Exec, Model, Capture, Actuate, Flash} }

// Needs is what one call must be allowed to do.
type Needs struct {
	All []Class
	// OneOf is met by any of its classes: whoever may flash a board may also
	// reset it.
	OneOf []Class
}

// An Adapter rewrites another project's arguments, in place, into the tool's
// own. It runs before validation, on values as JSON gave them, with numbers as
// [json.Number].
type Adapter func(args map[string]any) error

// Alias is another name for a tool. One that starts with "rune@" also answers
// to "rune__".
type Alias struct {
	Name  string
	Adapt Adapter // optional; it runs before the tool's own
}

// Spec declares a tool whose arguments are the struct A.
type Spec[A any] struct {
	Name        string
	Description string // one line
	// Risk is every class that a call can need, led by one that all calls need.
	// Without Needs, each call needs them all.
	Risk []Class
	// Needs works out what one call needs. Its error refuses the call before
	// policy is asked, so it must have no effects and reveal no secret.
	Needs func(args A) (Needs, error)
	// Screen refuses a call for who makes it, before anyone is asked and before it
	// is recorded. Like Needs it must have no effects.
	Screen func(who Principal, args A) error
	// Pin returns further arguments that tie the call to what it refers to now, such
	// as a file's hash. It runs before a person is asked, so that they approve that.
	Pin func(ctx context.Context, args A) (map[string]any, error)
	// Choices holds text arguments, by name, to these values. It is the enum tag for
	// values that are known only at run time.
	Choices map[string][]string
	Aliases []Alias
	Adapt   Adapter // optional; it runs under every name
	// Timeout ends the call's context. The default is one minute.
	Timeout time.Duration
	// Available returns why the tool is switched off, or nil when it is on.
	Available func() error
	// HideFromModel saves a model's context. It is no guard: that is policy's job.
	HideFromModel bool
	// Preparatory is a tool that only readies another call, and a person is asked about
	// that one. Policy asks about this one only where it has its very name under ask.
	Preparatory bool
}

// Tool is a declared tool. It runs only through a [Registry].
type Tool struct {
	name, description string
	risk              []Class
	aliases           []Alias
	adapt             Adapter
	timeout           time.Duration
	available         func() error
	hideFromModel     bool
	preparatory       bool
	// Most tools are never listed or called in a process's life, so each of these
	// is worked out at its first use.
	listing    func() listing
	parameters func() *parameters
	functions
}

// New declares a tool. Its result R must become a JSON object. run should
// return soon after its context ends, unless stopping would do harm.
func New[A, R any](spec Spec[A], run func(context.Context, A) (R, error)) *Tool {
	return declare(Tool{
		name: spec.Name, description: spec.Description, risk: spec.Risk,
		aliases: spec.Aliases, adapt: spec.Adapt, timeout: spec.Timeout,
		available: spec.Available, hideFromModel: spec.HideFromModel, preparatory: spec.Preparatory,
	}, spec.Choices, run, spec.Needs, spec.Screen, spec.Pin)
}

// Info describes a tool to people, programs and models.
type Info struct {
	Name        string          `json:"name"`
	Aliases     []string        `json:"aliases"`
	Description string          `json:"description"`
	Risk        []Class         `json:"risk"`
	Parameters  json.RawMessage `json:"parameters"` // a JSON schema
	// Grants are the arguments that policy must allow as "tool:argument".
	Grants  []string `json:"grants,omitempty"`
	Enabled bool     `json:"enabled"`
	// Reason says why the tool is switched off.
	Reason *Error `json:"reason,omitempty"`
}

func (t *Tool) info() Info {
	info, listing := t.summary(), t.listing()
	info.Parameters, info.Grants = listing.schema, slices.Clone(listing.guarded)
	return info
}

func (t *Tool) summary() Info {
	info := Info{Name: t.name, Aliases: []string{}, Description: t.description, Risk: slices.Clone(t.risk), Reason: t.switchedOff()}
	info.Enabled = info.Reason == nil
	for _, alias := range t.aliases {
		info.Aliases = append(info.Aliases, alias.Name)
	}
	return info
}

func (t *Tool) switchedOff() *Error {
	if t.available == nil {
		return nil
	}
	err := t.available()
	if err == nil {
		return nil
	}
	reason := AsError(err)
	reason.Code = Unavailable
	return reason
}
