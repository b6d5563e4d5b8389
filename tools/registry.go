package tools

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// Options configure a [Registry]. The zero value works.
type Options struct {
	Policy Policy
	// Auditor records every call that needs more than [Read].
	Auditor Auditor
	// Approver is asked when a call's context has none of its own.
	Approver Approver
	Logger   *slog.Logger
}

// Registry holds the tools and is the only way to run one. It is safe for
// concurrent use, and tools can come and go while calls run.
type Registry struct {
	options Options
	policy  atomic.Pointer[Policy]

	mu      sync.RWMutex
	entries map[string]entry // by canonical name and by alias
	standIn func(name string) *Tool
}

type entry struct {
	tool  *Tool
	adapt Adapter
}

// NewRegistry returns a registry with no tools.
func NewRegistry(options Options) *Registry {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := &Registry{options: options, entries: map[string]entry{}}
	r.SetPolicy(options.Policy)
	return r
}

// SetPolicy judges every call from now on, and those that await approval, by policy.
func (r *Registry) SetPolicy(policy Policy) { r.policy.Store(&policy) }

// Add registers all of the tools or, on an error, none.
func (r *Registry) Add(tools ...*Tool) error { return r.add(tools, false) }

// Replace is [Registry.Add] that takes the place of tools with the same names, with
// no moment at which there is neither. Calls that have begun finish.
func (r *Registry) Replace(tools ...*Tool) error { return r.add(tools, true) }

func (r *Registry) add(tools []*Tool, replace bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := maps.Clone(r.entries)
	maps.DeleteFunc(entries, func(_ string, e entry) bool {
		return replace && slices.ContainsFunc(tools, func(tool *Tool) bool { return tool.name == e.tool.name })
	})
	for _, tool := range tools {
		if err := checkDeclaration(tool); err != nil {
			return err
		}
		for _, alias := range append([]Alias{{Name: tool.name}}, tool.aliases...) {
			if holder := entries[alias.Name].tool; holder != nil {
				return fmt.Errorf("tool %s: the name %q is taken by %s", tool.name, alias.Name, holder.name)
			}
			entries[alias.Name] = entry{tool, alias.Adapt}
		}
	}
	r.entries = entries
	return nil
}

func checkDeclaration(tool *Tool) error {
	// Model servers take the same characters in a function's name.
	if err := names.CheckDevice(tool.name); err != nil {
		return fmt.Errorf("tool: %w", err)
	}
	if slices.Contains(Classes(), Class(tool.name)) {
		return fmt.Errorf("tool %s: a policy could not tell this name from the class", tool.name)
	}
	if len(tool.risk) == 0 {
		return fmt.Errorf("tool %s declares no risk class", tool.name)
	}
	for _, class := range tool.risk {
		if !slices.Contains(Classes(), class) {
			return fmt.Errorf("tool %s: %q is not a risk class", tool.name, class)
		}
	}
	return nil
}

// Remove takes a tool and its aliases away. Calls that have begun finish.
func (r *Registry) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.entries, func(_ string, e entry) bool { return e.tool.name == name })
}

// List describes every tool in order of name, those switched off included.
func (r *Registry) List() []Info {
	return r.describe((*Tool).info, func(*Tool) bool { return true })
}

// Summaries is [Registry.List] without Parameters and Grants, which are most of its cost.
func (r *Registry) Summaries() []Info {
	return r.describe((*Tool).summary, func(*Tool) bool { return true })
}

// ForModel gives the [Registry.Summaries] of the tools worth showing to a model that works for who:
// those that are on, and that policy would not refuse whatever the arguments.
func (r *Registry) ForModel(who Principal) []Info {
	who.Model = true
	return r.describe((*Tool).summary, func(tool *Tool) bool {
		// The first class is the one that every call of the tool needs.
		policy, always := r.policy.Load(), tool.risk[:1]
		return !tool.hideFromModel && who.withinLimit(tool.name) && policy.judge(who, tool.name, Needs{All: always}, nil).verdict() != deny &&
			policy.checkRemoteExec(who, always) == nil && tool.switchedOff() == nil
	})
}

// Describe finds one tool by any of its names.
func (r *Registry) Describe(name string) (Info, error) {
	found, err := r.resolve(name)
	if err != nil {
		return Info{}, err
	}
	return found.tool.info(), nil
}

func (r *Registry) describe(info func(*Tool) Info, wanted func(*Tool) bool) []Info {
	infos := []Info{}
	for _, tool := range r.sorted() {
		if wanted(tool) {
			infos = append(infos, info(tool))
		}
	}
	return infos
}

func (r *Registry) sorted() []*Tool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var tools []*Tool
	for name, e := range r.entries {
		if name == e.tool.name {
			tools = append(tools, e.tool)
		}
	}
	sorting.Sort(tools, func(a, b *Tool) int { return strings.Compare(a.name, b.name) })
	return tools
}

func (r *Registry) resolve(name string) (entry, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if rest, ok := strings.CutPrefix(name, "rune__"); ok {
		name = "rune@" + rest
	}
	if found, ok := r.entries[name]; ok {
		return found, nil
	}
	if found, ok := r.standInFor(name); ok {
		return found, nil
	}
	err := Errorf(UnknownTool, "there is no tool named %s", names.Quote(name))
	if nearest := names.Nearest(name, slices.Sorted(maps.Keys(r.entries))); nearest != "" {
		return entry{}, err.WithHint("did you mean %q?", r.entries[nearest].tool.name)
	}
	return entry{}, err.WithHint("`edgeclaw tools` lists them")
}
