// Package web offers web_fetch and browse, which read a page as text, and http_request,
// which calls an API on a list of allowed domains.
//
// They reach public addresses only, judged as they are dialled and again at each redirect,
// unless a call is granted allow_private.
package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
)

const (
	maxTimeout = 10 * time.Minute
	// maxPage and maxFile count bytes after decompression.
	maxPage = 4 << 20
	maxFile = 64 << 20
	// maxReturned leaves room for JSON's escapes within what the gate lets through.
	// It must not be above readable.Kept.
	maxReturned = 200_000
)

// Options configure the web tools.
type Options struct {
	// Workspace is where downloads are saved. It is made on first use.
	Workspace string
	// Hide and Sandbox confine iconv, which decodes Chinese, Japanese and Korean character
	// sets. Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Hide    []string
	Sandbox string
	// Domains, unless empty, are the only ones that web_fetch and browse may read. An entry
	// is a domain with all below it, "*.domain", an address, a network or "*".
	Domains []string
	// Proxy chooses the proxy for web_fetch and browse. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
	// Render runs a page's scripts for browse, and must guard what the page loads. If it is
	// nil, or fails with [tools.Unavailable], the page is fetched plainly.
	Render func(context.Context, RenderRequest) (Page, error)
	// Requests govern http_request, and any web_fetch that does more than read.
	Requests RequestOptions
}

// RenderRequest names a page for [Options.Render]. It converts to package browser's, as Page does.
type RenderRequest struct {
	URL string
	// AllowPrivate says that the call was granted the local network.
	AllowPrivate bool
}

// Page is what a page shows once its scripts have run.
type Page struct {
	HTML string
	// URL is where it ended up.
	URL string
	// Truncated says that the page went on.
	Truncated bool
}

// RequestOptions say where a caller may send a method, headers and a body of its own.
type RequestOptions struct {
	Enabled bool
	// Domains are written as in [Options]. With none, nothing is allowed.
	Domains []string
	// MaxResponse is how many bytes of an answer are read. The default is 1,000,000, and the most 4 MiB.
	MaxResponse int
	// Timeout is 30 seconds by default, and at most ten minutes.
	Timeout time.Duration
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
}

type family struct {
	Options
	guard     netguard.Guard
	workspace *workspace.Workspace
	sandbox   *sandbox.Sandbox
	// converting has pages take turns, since one needs many times its size in memory.
	converting turn.Turn
}

// New returns the web tools. It touches nothing until one is called.
func New(options Options) []*tools.Tool { return guarded(options, netguard.Guard{}) }

func guarded(options Options, guard netguard.Guard) []*tools.Tool {
	options.Requests.MaxResponse = min(cmp.Or(options.Requests.MaxResponse, 1_000_000), maxPage)
	options.Requests.Timeout = min(cmp.Or(options.Requests.Timeout, 30*time.Second), maxTimeout)
	f := &family{
		Options: options, guard: guard, converting: turn.New(), workspace: workspace.New(options.Workspace),
		sandbox: sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox}),
	}
	return []*tools.Tool{f.fetchTool(), f.browseTool(), f.requestTool()}
}
