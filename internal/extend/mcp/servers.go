// Package mcp brings other MCP servers' tools in, over stdio or Streamable HTTP.
//
// A server is started by a call that has passed the gate, and by nothing else. Its
// list of tools is kept on disk, so that they can be shown while it is stopped.
package mcp

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options are what all servers share.
type Options struct {
	// Folder holds each server's list of tools, and its own folder.
	Folder string
	// Workspace gets the images and other files that tools return.
	Workspace string
	// Hide and Sandbox are the sandbox's hidden paths and backend.
	Hide                  []string
	Sandbox               string
	AllowRemoteUnconfined bool
	Proxy                 func(*http.Request) (*url.URL, error)
	Version               func() string
	Logger                *slog.Logger
	// Offer is given all servers' tools, by name, whenever they change.
	Offer func(map[string]*tools.Tool) error
}

// Endpoint says which server is meant. ${NAME} in Env, URL and Headers is a variable.
type Endpoint struct {
	Command string
	Args    []string
	Env     map[string]string
	Dir     string

	URL      string
	TokenEnv string
	Headers  map[string]string
}

// Settings describe one server.
type Settings struct {
	Name, Description string
	Endpoint
	Read                []string
	Network, Unconfined bool
	// MemoryMiB, unless 0, bounds a program and all that it starts.
	MemoryMiB int
	Risk      []tools.Class
	// Tools are globs of the server's own names. Empty is all.
	Tools                              []string
	Timeout, StartTimeout, IdleTimeout time.Duration
}

func (s Settings) withDefaults() Settings {
	s.Timeout, s.StartTimeout = cmp.Or(s.Timeout, time.Minute), cmp.Or(s.StartTimeout, time.Minute)
	s.IdleTimeout = cmp.Or(s.IdleTimeout, 5*time.Minute)
	if s.Risk == nil {
		// What a tool does is unknown, wherever it runs, and its own hints prove nothing.
		s.Risk = []tools.Class{tools.Exec}
		if s.URL != "" || s.Network || s.Unconfined {
			s.Risk = append(s.Risk, tools.Net)
		}
	}
	return s
}

// Servers are the configured servers. Making and configuring them starts nothing and
// writes nothing.
type Servers struct {
	options Options
	// current is read without mu, because the registry asks for it while it is locked.
	current atomic.Pointer[[]*server]

	mu      sync.Mutex
	retired []*server // taken out of the config, and finishing their calls
}

// New returns no servers yet.
func New(options Options) *Servers {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	all := &Servers{options: options}
	all.current.Store(new([]*server))
	return all
}

// Configure makes these the servers. One whose settings are as before keeps running,
// and any other stops when its calls have ended.
func (all *Servers) Configure(wanted []Settings) {
	all.mu.Lock()
	before := *all.current.Load()
	var next []*server
	for _, settings := range wanted {
		settings = settings.withDefaults()
		if i := slices.IndexFunc(before, func(s *server) bool { return reflect.DeepEqual(s.Settings, settings) }); i >= 0 {
			next = append(next, before[i])
		} else {
			next = append(next, newServer(settings, &all.options, all.offer))
		}
	}
	all.current.Store(&next)
	all.retired = slices.DeleteFunc(all.retired, (*server).finished)
	for _, s := range before {
		if !slices.Contains(next, s) {
			s.retire()
			all.retired = append(all.retired, s)
		}
	}
	all.mu.Unlock()
	all.offer()
}

func (all *Servers) offer() {
	all.mu.Lock()
	defer all.mu.Unlock()
	offered := map[string]*tools.Tool{}
	for _, s := range *all.current.Load() {
		maps.Copy(offered, s.offered())
	}
	if err := all.options.Offer(offered); err != nil {
		all.options.Logger.Warn("some MCP tools were left out", "cause", err)
	}
}

// StandIn is for [tools.Registry.SetStandIn].
func (all *Servers) StandIn(name string) *tools.Tool {
	for _, s := range *all.current.Load() {
		if strings.HasPrefix(name, s.prefix()) && names.CheckDevice(name) == nil {
			return s.standIn(name)
		}
	}
	return nil
}

// Close stops every server, and returns when nothing of them is left.
func (all *Servers) Close() {
	all.mu.Lock()
	servers := slices.Concat(*all.current.Load(), all.retired)
	all.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range servers {
		closing.Go(s.close)
	}
	closing.Wait()
}

// Unlisted returns the tools to call so that list has every server's own.
func Unlisted(list []tools.Info) (listers []string) {
	for _, tool := range list {
		if strings.HasPrefix(tool.Name, "mcp_") && strings.HasSuffix(tool.Name, "_"+listerName) && strings.HasPrefix(tool.Description, firstListing) {
			listers = append(listers, tool.Name)
		}
	}
	return listers
}
