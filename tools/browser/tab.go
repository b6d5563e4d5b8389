package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/chromium"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/egress"
)

const blank = "about:blank"

type (
	result = map[string]any
	action func(context.Context, *tab) (result, error)
)

// tabKind is what cannot change in a tab's life.
type tabKind struct{ private, window bool }

// A tab is a page with cookies and a way to the network of its own.
type tab struct {
	tabKind
	browser *Browser
	engine  *engine
	exit    *egress.Exit
	// profile is the browser context. A borrowed tab has none of ours.
	profile, target, session string
	borrowed                 bool
	password                 string
	patience                 time.Duration
	alive                    context.Context
	lose                     context.CancelCauseFunc
	stopListening            func()

	mu   sync.Mutex
	news news
}

func (b *Browser) open(ctx context.Context, kind tabKind, mayBorrow bool) (*tab, error) {
	if b.tabs.Add(1) > maxTabs {
		b.tabs.Add(-1)
		return nil, tools.Errorf(tools.Busy, "%d tabs are open, which is the limit", maxTabs).
			WithHint("try again when another caller has used browser_close, or been idle for %v", b.options.IdleTimeout)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		tools.Errorf(tools.Timeout, "the browser did not open a tab in %v", startTimeout).WithHint("check that the host has memory to spare"))
	defer cancel()
	engine, err := b.acquire(ctx, kind.window)
	if err != nil {
		b.tabs.Add(-1)
		return nil, err
	}
	t := &tab{tabKind: kind, browser: b, engine: engine, exit: egress.New(b.guard), patience: patience, stopListening: func() {}}
	t.news.children, t.news.requests = map[string]bool{}, map[string]bool{}
	t.alive, t.lose = context.WithCancelCause(context.Background())
	if t.borrowed = mayBorrow && b.borrowed.CompareAndSwap(false, true); t.borrowed {
		err = t.borrow(ctx)
	} else {
		err = t.create(ctx)
	}
	if err == nil {
		err = t.attach(ctx)
	}
	if err != nil {
		t.close(true)
		return nil, err
	}
	return t, nil
}

func (t *tab) remote() bool { return t.browser.options.Endpoint != "" }

// create gives a remote tab a proxy that leads nowhere, so that what we do not relay is not loaded.
func (t *tab) create(ctx context.Context) (err error) {
	proxy := chromium.Nowhere
	if !t.remote() {
		if proxy, t.password, err = t.exit.Listen(); err != nil {
			return err
		}
	}
	var made struct{ BrowserContextID, TargetID string }
	if err := t.engine.Call(ctx, "", "Target.createBrowserContext",
		cdp.Params{"disposeOnDetach": true, "proxyServer": proxy, "proxyBypassList": "<-loopback>"}, &made); err != nil {
		return err
	}
	t.profile = made.BrowserContextID
	err = t.engine.Call(ctx, "", "Target.createTarget", cdp.Params{"url": blank, "browserContextId": t.profile}, &made)
	t.target = made.TargetID
	return err
}

// borrow takes the first tab of the endpoint's own profile, or opens one there.
func (t *tab) borrow(ctx context.Context) error {
	var found struct {
		TargetInfos       []targetInfo
		BrowserContextIDs []string
		TargetID          string
	}
	if err := cmp.Or(t.engine.Call(ctx, "", "Target.getTargets", nil, &found), t.engine.Call(ctx, "", "Target.getBrowserContexts", nil, &found)); err != nil {
		return err
	}
	for _, info := range found.TargetInfos {
		if info.Type == "page" && !slices.Contains(found.BrowserContextIDs, info.BrowserContextID) {
			t.target = info.TargetID
			return nil
		}
	}
	err := t.engine.Call(ctx, "", "Target.createTarget", cdp.Params{"url": blank}, &found)
	t.target = found.TargetID
	return err
}

type command struct {
	method string
	params cdp.Params
}

func (t *tab) attach(ctx context.Context) error {
	var attached struct{ SessionID string }
	if err := t.engine.Call(ctx, "", "Target.attachToTarget", cdp.Params{"targetId": t.target, "flatten": true}, &attached); err != nil {
		return err
	}
	t.session = attached.SessionID
	t.stopListening = t.engine.Listen(t.hear)
	downloads := cdp.Params{"behavior": "deny", "eventsEnabled": true}
	if !t.borrowed {
		downloads["browserContextId"] = t.profile
	}
	if err := t.send(ctx, "", command{"Browser.setDownloadBehavior", downloads}, command{"Target.setDiscoverTargets", cdp.Params{"discover": true}}); err != nil {
		return err
	}
	setUp := []command{
		{"Page.enable", nil},
		{"Page.setInterceptFileChooserDialog", cdp.Params{"enabled": true}},
		{"Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true}},
	}
	if !t.window && !t.borrowed {
		setUp = append(setUp, command{"Emulation.setDeviceMetricsOverride", cdp.Params{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false}})
	}
	if t.remote() {
		setUp = append(append(setUp, relaying()...), command{"Page.navigate", cdp.Params{"url": blank}})
	} else { // one login serves all that the profile loads, workers and WebSockets too
		setUp = append(setUp, command{"Fetch.enable", cdp.Params{"handleAuthRequests": true}},
			command{"Page.navigate", cdp.Params{"url": egress.LoginPage}}, command{"Fetch.disable", nil})
	}
	if err := t.send(ctx, t.session, setUp...); err != nil {
		return err
	}
	// What a borrowed tab showed before must not be a step back away.
	return retry(ctx, func() error {
		return cmp.Or(t.awaitLoad(ctx), t.call(ctx, "Page.resetNavigationHistory", nil, nil))
	})
}

// relaying has a session pass us its requests, and hold its frames and workers until they do too.
func relaying() []command {
	return []command{
		{"Fetch.enable", nil},
		{"Target.setAutoAttach", cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}},
	}
}

func (t *tab) call(ctx context.Context, method string, params cdp.Params, into any) error {
	return t.engine.Call(ctx, t.session, method, params, into)
}

func (t *tab) send(ctx context.Context, session string, commands ...command) error {
	for _, c := range commands {
		if err := t.engine.Call(ctx, session, c.method, c.params, nil); err != nil {
			return err
		}
	}
	return nil
}

func (t *tab) lost() bool { return t.alive.Err() != nil || t.engine.Closed() }

func (t *tab) close(linger bool) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	t.exit.Close()
	// A browser that cannot do these drops the tab when we hang up.
	if t.borrowed { // the page must not run on once nothing guards it
		_ = t.call(ctx, "Page.navigate", cdp.Params{"url": blank}, nil)
		_ = t.send(ctx, "", command{"Target.detachFromTarget", cdp.Params{"sessionId": t.session}}, command{"Browser.setDownloadBehavior", cdp.Params{"behavior": "default"}})
		t.browser.borrowed.Store(false)
	} else {
		_ = t.send(ctx, "", command{"Target.disposeBrowserContext", cdp.Params{"browserContextId": t.profile}})
	}
	t.stopListening()
	t.lose(nil)
	t.browser.tabs.Add(-1)
	t.browser.release(t.engine, linger)
}

// run does an action within a time limit, and gives up a page that has stopped answering.
func (t *tab) run(ctx context.Context, limit time.Duration, do action) (result, error) {
	late := tools.Errorf(tools.Timeout, "the page did not finish in %v", limit).WithHint("try again; browser_navigate and browser_run_js take a longer timeout_ms")
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	ctx, stop := until(ctx, t.alive)
	defer stop()
	t.exit.Forget()
	t.update(func(n *news) { n.surprise = nil })
	outcome, err := do(ctx, t)
	if errors.Is(err, late) && !t.responds() {
		t.lose(tools.Errorf(tools.Timeout, "the page has stopped responding, and was closed").
			WithHint("a script on it may loop for ever; browser_navigate opens a new tab"))
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(t.alive), err)
	}
	return outcome, nil
}

// responds first ends any navigation, since the browser holds commands back during one.
func (t *tab) responds() bool {
	ctx, cancel := context.WithTimeout(t.alive, t.patience)
	defer cancel()
	if t.latest().loading {
		_ = t.call(ctx, "Page.stopLoading", nil, nil) // the next call tells
	}
	return retry(ctx, func() error { return t.call(ctx, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil) }) == nil
}

// retry repeats what the browser refuses, as it does between one document and the next.
func retry(ctx context.Context, try func() error) (err error) {
	for range 40 {
		if err = try(); !refused(err) || clock.Sleep(ctx, pollInterval) != nil {
			break
		}
	}
	return err
}

func refused(err error) bool {
	_, is := errors.AsType[*cdp.Error](err)
	return is
}
