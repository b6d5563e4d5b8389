// Package browser offers the browser_* tools, which drive Chromium, on this
// host or another, over the DevTools protocol.
//
// The browser starts on first use and ends when it has been idle. Each
// principal has a tab of its own, with its own cookies. What a page loads is
// fetched by this process, which refuses private addresses unless the call
// that opened the page was granted allow_private.
package browser

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/chromium"
)

const (
	// startTimeout is generous because a small host reads the browser from an SD card.
	startTimeout  = 90 * time.Second
	actionTimeout = 30 * time.Second
	maxTimeout    = 2 * time.Minute
	// patience is how long a page or browser may take to show that it lives.
	patience = 15 * time.Second
	maxTabs  = 8
)

// Options configure a [Browser]. With only a Workspace, it runs the Chromium on PATH.
type Options struct {
	// Workspace is where screenshots are saved.
	Workspace string
	// Program is the browser to run.
	Program string
	// Endpoint, such as http://127.0.0.1:9222, is a running browser to use instead.
	Endpoint string
	// ReuseTab has calls from the CLI use the endpoint's open tab, with its cookies.
	ReuseTab bool
	// ShowWindow is for calls that do not say whether to be headless.
	ShowWindow bool
	// IdleTimeout is how long an unused tab is kept. The default is five minutes.
	IdleTimeout time.Duration
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
	// Disabled switches the tools off.
	Disabled bool
}

// Browser is the state behind the tools. It is safe for concurrent use.
type Browser struct {
	options   Options
	guard     netguard.Guard
	workspace *workspace.Workspace
	lifetime  context.Context
	end       func()
	tabs      atomic.Int32
	// borrowed is whether someone has the endpoint's own tab.
	borrowed atomic.Bool

	seatsMu sync.Mutex
	seats   map[tools.Principal]*seat

	enginesMu sync.Mutex
	engines   map[bool]*engine // by whether it shows a window
}

// An engine is a running browser, shared by the tabs that use it.
type engine struct {
	*cdp.Conn
	stop  func()
	users int
	idle  *time.Timer
}

// New returns a browser. It starts nothing until a tool is called.
func New(options Options) *Browser {
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 5*time.Minute)
	if options.Proxy == nil {
		options.Proxy = http.ProxyFromEnvironment
	}
	b := &Browser{
		options: options, guard: netguard.Guard{Proxy: options.Proxy}, workspace: workspace.New(options.Workspace),
		seats: map[tools.Principal]*seat{}, engines: map[bool]*engine{},
	}
	lifetime, end := context.WithCancelCause(context.Background())
	b.lifetime, b.end = lifetime, func() {
		end(tools.Errorf(tools.Interrupted, "the browser was closed").WithHint("edgeclaw is stopping or has read its config again; repeat the call"))
	}
	return b
}

// Close ends the calls under way, every tab and any browser that was started, for good.
func (b *Browser) Close() {
	b.end()
	b.emptySeats()
	b.enginesMu.Lock()
	defer b.enginesMu.Unlock()
	for _, e := range b.engines {
		e.stop()
	}
}

func (b *Browser) available() error {
	if b.options.Disabled {
		return tools.Errorf(tools.Unavailable, "the config turns the browser off").WithHint("set enabled = true under [browser]")
	}
	if b.options.Endpoint != "" {
		return nil
	}
	_, err := chromium.Find(b.options.Program)
	return err
}

// until returns a context that also ends when other does, for the same cause.
func until(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() { stop(); cancel(nil) }
}

func (b *Browser) acquire(ctx context.Context, window bool) (_ *engine, err error) {
	b.enginesMu.Lock()
	defer b.enginesMu.Unlock()
	if err := cmp.Or(context.Cause(b.lifetime), context.Cause(ctx)); err != nil {
		return nil, err
	}
	e := b.engines[window]
	if e != nil && !e.answers() {
		e.stop()
		e = nil
	}
	if e == nil {
		if e, err = b.start(ctx, window); err != nil {
			return nil, err
		}
		b.engines[window] = e
	}
	e.users++
	return e, nil
}

func (e *engine) answers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return e.Call(ctx, "", "Browser.getVersion", nil, nil) == nil
}

func (b *Browser) start(ctx context.Context, window bool) (*engine, error) {
	if b.options.Endpoint != "" {
		ctx, cancel := context.WithTimeout(ctx, actionTimeout)
		defer cancel()
		conn, err := cdp.Dial(ctx, b.options.Endpoint, b.options.Proxy)
		if err != nil {
			return nil, err
		}
		return &engine{Conn: conn, stop: conn.Close}, nil
	}
	program, err := chromium.Find(b.options.Program)
	if err != nil {
		return nil, err
	}
	conn, stop, err := chromium.Start(ctx, program, !window)
	return &engine{Conn: conn, stop: stop}, err
}

// release stops an engine that nobody uses: at once or, with linger, if nobody has for a while.
func (b *Browser) release(e *engine, linger bool) {
	b.enginesMu.Lock()
	defer b.enginesMu.Unlock()
	if e.idle != nil {
		e.idle.Stop()
	}
	if e.users--; e.users > 0 {
		return
	}
	if !linger || e.Closed() {
		e.stop()
		return
	}
	e.idle = time.AfterFunc(b.options.IdleTimeout, b.stopUnused)
}

func (b *Browser) stopUnused() {
	b.enginesMu.Lock()
	defer b.enginesMu.Unlock()
	for _, e := range b.engines {
		if e.users == 0 {
			e.stop()
		}
	}
}
