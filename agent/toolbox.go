package agent

import (
	"encoding/json"
	"math"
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
	who      tools.Principal
	// own are those of tool_search and result_read that policy allows.
	own, core         []tools.Info
	searches, readsOn bool

	mu     sync.Mutex
	loaded []tools.Info // the oldest first
}

func newToolbox(options Options, who tools.Principal, loaded []string) *toolbox {
	b := &toolbox{registry: options.Registry, who: who}
	var coreNames []string
	for _, tool := range options.Core {
		coreNames = append(coreNames, tool.Name)
	}
	// To learn whether a tool is on may take a search of the PATH. So where the core
	// alone is too much to show whole, the others are not looked at.
	others := b.allowed(coreNames)
	if who.Only != "" || b.whole(others, coreBytes) != nil {
		others = b.registry.ForModel(who)
		b.core = b.whole(others, coreBytes)
	}
	if len(others) > 0 {
		b.searches = b.core == nil && b.addOwn(searchName, `{"query":"a"}`)
		b.readsOn = b.addOwn(readOnName, `{"id":"a"}`)
	}
	switch {
	case b.core != nil:
	case !b.searches && options.Core == nil:
		b.core = b.whole(others, math.MaxInt) // there is no other way to them
	default:
		wanted := append([]CoreTool{{Name: searchName}, {Name: readOnName}}, options.Core...)
		if options.Core == nil || who.Only != "" { // an agent's own tools were chosen for its job
			for _, tool := range others {
				wanted = append(wanted, CoreTool{Name: tool.Name})
			}
		}
		b.fill(wanted, append(others, b.own...))
	}
	b.load(loaded...)
	return b
}

// allowed returns those of the named tools that are worth showing, without their schemas.
func (b *toolbox) allowed(names []string) []tools.Info {
	if len(names) == 0 {
		return nil
	}
	return b.registry.ForModel(b.who.Limit(names...))
}

// addOwn asks the gate about a call, since the registry never offers these tools.
func (b *toolbox) addOwn(name, args string) bool {
	tool, err := b.registry.Describe(name)
	if err != nil || b.registry.Check(b.who, tools.Request{Tool: name, Args: json.RawMessage(args)}) != nil {
		return false
	}
	b.own = append(b.own, tool)
	return true
}

// whole returns the tools with all their arguments, or nil if that takes more than room.
func (b *toolbox) whole(summaries []tools.Info, room int) []tools.Info {
	if (Request{Tools: summaries}).size() > room {
		return nil // and no schema has been derived
	}
	shown := []tools.Info{}
	for _, tool := range summaries {
		tool = b.slimmed(tool, nil)
		if room -= toolSize(tool); room < 0 {
			return nil
		}
		shown = append(shown, tool)
	}
	return shown
}

// fill makes the core of those wanted tools that are allowed, as far as they fit.
func (b *toolbox) fill(wanted []CoreTool, allowed []tools.Info) {
	room := coreBytes
	for _, want := range wanted {
		i := indexOf(allowed, want.Name)
		if i < 0 || indexOf(b.core, want.Name) >= 0 {
			continue
		}
		if tool := b.slimmed(allowed[i], want.Args); toolSize(tool) <= room {
			b.core, room = append(b.core, tool), room-toolSize(tool)
		}
	}
}

// withSchema completes a summary. A tool that has just gone takes no arguments.
func withSchema(registry *tools.Registry, tool tools.Info) tools.Info {
	if whole, err := registry.Describe(tool.Name); err == nil {
		return whole
	}
	tool.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	return tool
}

func (b *toolbox) slimmed(tool tools.Info, only []string) tools.Info {
	tool = withSchema(b.registry, tool)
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
	allowed := append(b.allowed(names), b.own...)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range names {
		i := indexOf(allowed, name)
		if i < 0 || indexOf(b.loaded, name) >= 0 {
			continue
		}
		tool := b.slimmed(allowed[i], nil)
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
