// Package plugins makes tools from Rune's YAML descriptors. A plug-in is a script, a
// WebAssembly module, a container, an agent or another name for a built-in tool.
package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options say where the plug-ins are, and what runs them.
type Options struct {
	Folder string
	// Sandbox confines scripts, and names the workspace and what must stay hidden.
	Sandbox sandbox.Options
	// AllowUnconfined lets scripts run on a host that has no sandbox.
	AllowUnconfined bool
	// Engine is the container engine. Empty is the first that is installed.
	Engine string
	// Gate takes the calls of builtin and agent plug-ins, in their caller's name.
	Gate *tools.Registry
	// Delegates are the names of the config's agents.
	Delegates []string
	WASM      WASM
	// WASMOff, unless nil, is why there is no WASM.
	WASMOff error
	// SendToAgent asks a remote A2A agent.
	SendToAgent func(ctx context.Context, url string, data json.RawMessage) (json.RawMessage, error)
	// Slots must outlast a reload.
	Slots Slots
}

// Set is what a folder holds.
type Set struct {
	// Tools has, by name, a tool for each descriptor. A broken one's is switched off, and says why.
	Tools  map[string]*tools.Tool
	Faults []Fault
	// Loaded names the tools that are not broken, and Scripts those of them that need a sandbox.
	Loaded, Scripts []string
	// Broken names the tools that stand for a fault.
	Broken []string
}

// Load reads the folder. It starts nothing and writes nothing.
func Load(options Options) Set {
	set := Set{Tools: map[string]*tools.Tool{}}
	f, files, fault := openFolder(options.Folder, options.Sandbox.Workspace)
	if fault != nil {
		set.Faults = append(set.Faults, *fault)
	}
	h := &host{options, sandbox.New(options.Sandbox)}
	holders := map[string]string{}
	for _, file := range files {
		d, fault := f.load(file)
		if holder := holders[d.toolName()]; fault == nil && holder != "" {
			fault = d.faultf("name", "rename one of them", "%s has the name %s too", holder, names.Quote(d.name))
		}
		var tool *tools.Tool
		if fault == nil {
			tool, fault = h.declare(d)
		}
		if fault != nil {
			fault.File = filepath.Join(options.Folder, file)
			d.name = cmp.Or(d.name, strings.TrimSuffix(file, filepath.Ext(file)))
			set.addBroken(d, *fault)
			continue
		}
		holders[d.toolName()], set.Tools[d.toolName()] = file, tool
		set.Broken = slices.DeleteFunc(set.Broken, func(name string) bool { return name == d.toolName() })
		set.Loaded = append(set.Loaded, d.toolName())
		if d.runtime == runProcess {
			set.Scripts = append(set.Scripts, d.toolName())
		}
	}
	return set
}

// addBroken has whoever calls the tool hear of the fault, and not that there is no such tool.
func (s *Set) addBroken(d *descriptor, fault Fault) {
	s.Faults = append(s.Faults, fault)
	if d.checkName() != nil || s.Tools[d.toolName()] != nil {
		return
	}
	s.Broken = append(s.Broken, d.toolName())
	broken := tools.Errorf(tools.Unavailable, "%s", fault).WithHint("%s", fault.Fix)
	s.Tools[d.toolName()] = tools.New(tools.Spec[json.RawMessage]{
		Name: d.toolName(), Description: "A plug-in whose descriptor is broken.", Risk: []tools.Class{tools.Exec},
		Available: func() error { return broken },
	}, func(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, broken })
	_ = s.Tools[d.toolName()].SetSchema(nil) // the empty schema is always taken
}

// host has what all plug-ins share.
type host struct {
	Options
	box *sandbox.Sandbox
}

// A plan is how a runtime declares and runs one plug-in.
type plan struct {
	spec tools.Spec[json.RawMessage]
	// schema is for a descriptor that has none.
	schema json.RawMessage
	// attempt calls startClock when the work begins that timeout_ms bounds.
	attempt func(ctx context.Context, input json.RawMessage, startClock func()) (json.RawMessage, error)
}

func (h *host) plan(d *descriptor) (plan, *Fault) {
	switch d.runtime {
	case runProcess:
		return h.processPlan(d), nil
	case runWASM:
		return h.wasmPlan(d), nil
	case runContainer:
		return h.containerPlan(d), nil
	case runAgent:
		return h.agentPlan(d), nil
	}
	return h.builtinPlan(d)
}

func (h *host) declare(d *descriptor) (*tools.Tool, *Fault) {
	const (
		schemaFix = "write a JSON schema whose type is object"
		// aside is what an attempt may spend on waiting for its turn, and on being stopped.
		aside = 2 * time.Minute
	)
	p, fault := h.plan(d)
	if fault != nil {
		return nil, fault
	}
	checkOutput, err := outputChecker(d)
	if err != nil {
		return nil, d.faultf("output_schema_ref", schemaFix, "%v", err)
	}
	p.spec.Name = d.toolName()
	p.spec.Description = cmp.Or(d.description, p.spec.Description, "The plug-in "+d.name+".")
	p.spec.Timeout += time.Duration(d.attempts) * (d.timeout + aside)
	tool := tools.New(p.spec, func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
		if len(input) > maxJSON {
			return nil, tools.Errorf(tools.TooLarge, "the arguments are %d bytes, and a plug-in takes %d", len(input), maxJSON).
				WithHint("put the data in a workspace file, and give its path")
		}
		return retry(ctx, d, func(ctx context.Context, startClock func()) (json.RawMessage, error) {
			output, err := p.attempt(ctx, input, startClock)
			if err != nil {
				return nil, err
			}
			return output, checkOutput(output)
		})
	})
	key := "input_schema"
	if d.inputRef != "" {
		key = "input_schema_ref"
	}
	if d.lines[key] != 0 {
		p.schema = d.input
	}
	if err := tool.SetSchema(p.schema); err != nil {
		return nil, d.faultf(key, schemaFix, "%v", err)
	}
	return tool, nil
}
