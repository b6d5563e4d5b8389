package agent

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// coreBytes is what the tools of a first request may take.
	coreBytes = 4800
	// maxLoaded and loadedBytes bound what a session adds to those.
	maxLoaded   = 8
	loadedBytes = 6 << 10
)

// CoreTool is a tool that a model is shown from the start.
type CoreTool struct {
	Name string
	// Args, unless nil, are the optional arguments to show. The others are still
	// accepted, and tool_search brings them.
	Args []string
}

// toolbox is the tools that one prompt's model is shown. The core never changes, and
// what is loaded comes after it, so that a server's cache of the prefix stays good.
type toolbox struct {
	registry *tools.Registry
	// allowed is all that policy would not refuse.
	allowed, core     []tools.Info
	searches, readsOn bool

	mu     sync.Mutex
	loaded []tools.Info // the oldest first
}

func newToolbox(options Options, who tools.Principal, loaded []string) *toolbox {
	b := &toolbox{registry: options.Registry, allowed: options.Registry.ForModel(who)}
	own := func(name, args string) bool {
		if options.Registry.Check(who, tools.Request{Tool: name, Args: json.RawMessage(args)}) != nil || len(b.allowed) == 0 {
			return false
		}
		tool, err := options.Registry.Describe(name)
		b.allowed = append(b.allowed, tool)
		return err == nil
	}
	others := b.allowed
	b.searches, b.readsOn = own(searchName, `{"query":"a"}`), own(readOnName, `{"id":"a"}`)

	all := make([]CoreTool, len(others))
	for i, tool := range others {
		all[i].Name = tool.Name
	}
	switch {
	case b.fill(all):
		b.searches = false
	case !b.searches && options.Core == nil:
		b.core = nil // there is no other way to them
		for _, tool := range others {
			b.core = append(b.core, slimmed(tool, nil))
		}
	default:
		wanted := append([]CoreTool{{Name: searchName}, {Name: readOnName}}, options.Core...)
		if options.Core == nil || who.Only != "" {
			wanted = append(wanted, all...) // an agent's own tools were chosen for its job
		}
		b.fill(wanted)
	}
	b.load(loaded...)
	return b
}

// fill makes the core of those wanted tools that are allowed, and reports whether
// all of them fit.
func (b *toolbox) fill(wanted []CoreTool) (fit bool) {
	b.core, fit = nil, true
	room := coreBytes
	for _, want := range wanted {
		i := indexOf(b.allowed, want.Name)
		if i < 0 || indexOf(b.core, want.Name) >= 0 {
			continue
		}
		if tool := slimmed(b.allowed[i], want.Args); toolSize(tool) <= room {
			b.core, room = append(b.core, tool), room-toolSize(tool)
		} else {
			fit = false
		}
	}
	return fit
}

func slimmed(tool tools.Info, only []string) tools.Info {
	tool.Parameters = slim(tool.Parameters, only, true)
	return tool
}

func indexOf(list []tools.Info, name string) int {
	return slices.IndexFunc(list, func(tool tools.Info) bool { return tool.Name == name })
}

// advice tells the model that it has not seen all.
func (b *toolbox) advice() string {
	if !b.searches {
		return ""
	}
	return "If no tool fits, find more with " + searchName + "."
}

func (b *toolbox) shown() []tools.Info {
	b.mu.Lock()
	defer b.mu.Unlock()
	shown := slices.DeleteFunc(slices.Clone(b.core), func(tool tools.Info) bool { return indexOf(b.loaded, tool.Name) >= 0 })
	return append(shown, b.loaded...)
}

// load shows these tools with all their arguments, in place of the oldest if need be.
func (b *toolbox) load(names ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		i := indexOf(b.allowed, name)
		if i < 0 || indexOf(b.loaded, name) >= 0 {
			continue
		}
		tool := slimmed(b.allowed[i], nil)
		if i := indexOf(b.core, name); i < 0 || toolSize(b.core[i]) < toolSize(tool) {
			b.loaded = append(b.loaded, tool)
		}
	}
	for len(b.loaded) > maxLoaded || (Request{Tools: b.loaded}).size() > loadedBytes {
		oldest := slices.IndexFunc(b.loaded, func(tool tools.Info) bool { return !slices.Contains(names, tool.Name) })
		if oldest < 0 {
			return
		}
		b.loaded = slices.Delete(b.loaded, oldest, oldest+1)
	}
}

// loadUnseen loads a tool, by any of its names, that the model has called unseen.
func (b *toolbox) loadUnseen(name string) {
	if tool, err := b.registry.Describe(name); err == nil && indexOf(b.core, tool.Name) < 0 {
		b.load(tool.Name)
	}
}

func (b *toolbox) loadedNames() (names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tool := range b.loaded {
		names = append(names, tool.Name)
	}
	return names
}
