package browser

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

const (
	pollInterval = 50 * time.Millisecond
	// stragglers is how long a parsed page's images and frames are waited for.
	stragglers = 5 * time.Second
)

type navigateArgs struct {
	URL          string `json:"url"`
	Timeout      int    `json:"timeout_ms,omitempty" default:"30000" min:"1" max:"120000"`
	AllowPrivate bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"reach this host or its network"`
	Headless     *bool  `json:"headless,omitempty" jsonschema:"false shows a window"`
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func (b *Browser) navigate(ctx context.Context, args navigateArgs) (result, error) {
	address, err := netguard.Parse(args.URL)
	if err != nil {
		return nil, err
	}
	who := tools.Caller(ctx)
	return b.withSeat(ctx, func(ctx context.Context, s *seat) (result, error) {
		kind := tabKind{private: args.AllowPrivate, window: b.options.ShowWindow}
		if args.Headless != nil {
			kind.window = !*args.Headless
		} else if s.tab != nil {
			kind.window = s.tab.window
		}
		kind.window = kind.window && b.options.Endpoint == ""
		if s.tab != nil && (!s.tab.responds() || s.tab.borrowed && s.tab.tabKind != kind) {
			s.empty(true)
		}
		t := s.tab
		if t == nil || t.tabKind != kind {
			if t, err = b.open(ctx, kind, b.options.ReuseTab && b.options.Endpoint != "" && who.Origin == tools.CLI && who.Also == ""); err != nil {
				return nil, err
			}
		}
		outcome, err := t.run(ctx, milliseconds(args.Timeout), func(ctx context.Context, t *tab) (result, error) { return t.load(ctx, address) })
		switch {
		case t == s.tab:
		case err != nil: // the caller keeps the page that it had
			t.close(true)
		default:
			s.empty(false)
			s.tab = t
		}
		if err != nil {
			return nil, err
		}
		return t.unsurprised(outcome)
	})
}

func (t *tab) load(ctx context.Context, address *url.URL) (result, error) {
	if t.private {
		defer t.exit.Grant()()
	}
	var started struct {
		ErrorText  string
		IsDownload bool
	}
	if err := t.call(ctx, "Page.navigate", cdp.Params{"url": address.String()}, &started); err != nil {
		return nil, err
	}
	switch {
	case started.IsDownload:
		return nil, refusedDownload(netguard.Redact(address))
	case started.ErrorText == "":
		return t.settle(ctx)
	case started.ErrorText == "net::ERR_ABORTED": // the tab still shows what it did, which may be another failure
		return nil, tools.Errorf(tools.Failed, "%s gave no page to show", netguard.Redact(address)).WithHint("web_fetch shows what it answers")
	}
	if err := t.awaitLoad(ctx); err != nil {
		return nil, err
	}
	return nil, t.whyNot(cmp.Or(t.latest().unreachable, address.String()), started.ErrorText)
}

// whyNot prefers our own reason for a failed load, since the browser sees only that we hung up.
func (t *tab) whyNot(address, browserSays string) error {
	parsed, err := netguard.Parse(address)
	if err != nil {
		return tools.Errorf(tools.Denied, "the page is not an http or https one").WithHint("use browser_back or browser_navigate")
	}
	if failure := t.exit.Failure(parsed.Hostname()); failure != nil {
		return failure
	}
	hint := "check the URL; browser_back returns to the page before"
	switch {
	case strings.Contains(browserSays, "ERR_CERT"):
		hint = "the server's certificate is not trusted; check this host's clock"
	case strings.Contains(browserSays, "AUTH_CREDENTIALS"):
		hint = "it wants a login; give that in the URL, as in http://user:password@host/"
	case strings.Contains(browserSays, "RESPONSE_CODE"):
		hint = "the server answered with an error and no page; web_fetch shows the status"
	}
	return tools.Errorf(tools.Failed, "%s did not load: %s", netguard.Redact(parsed), browserSays).WithHint("%s", hint)
}

// awaitLoad waits for any navigation to end.
func (t *tab) awaitLoad(ctx context.Context) error {
	for parsed := time.Now(); ; {
		var ready string
		if err := t.ask(ctx, "readiness", nil, &ready); err != nil {
			return err
		}
		if ready == "loading" {
			parsed = time.Now()
		} else if ready == "complete" && !t.latest().loading || time.Since(parsed) > stragglers {
			return nil
		}
		if clock.Sleep(ctx, pollInterval) != nil {
			return context.Cause(ctx)
		}
	}
}

// settle waits for what an action has set off, and says where the tab then is.
func (t *tab) settle(ctx context.Context) (result, error) {
	if err := cmp.Or(t.ask(ctx, "breathe", nil, nil), t.awaitLoad(ctx)); err != nil {
		return nil, err
	}
	outcome, err := t.describe(ctx, "status", nil)
	if blocked := t.exit.Blocked(); err == nil && len(blocked) > 0 {
		outcome["blocked"] = blocked
	}
	return outcome, err
}

// describe runs a function of page.js, and adds the page's title and URL to what it returns.
func (t *tab) describe(ctx context.Context, function string, args cdp.Params) (outcome result, _ error) {
	if err := t.ask(ctx, "describe", cdp.Params{"name": function, "args": args}, &outcome); err != nil {
		return nil, err
	}
	address, _ := outcome["url"].(string)
	if scheme, _, _ := strings.Cut(address, ":"); scheme != "http" && scheme != "https" && scheme != "blob" && address != blank {
		return nil, t.whyNot(t.latest().unreachable, "the browser shows its error page")
	}
	outcome["url"] = plaintext.Fit(address, 8000)
	return outcome, nil
}

// unsurprised fails a call in which the page was kept from doing something.
func (t *tab) unsurprised(outcome result) (result, error) {
	if surprise := t.latest().surprise; surprise != nil {
		return nil, surprise.WithDetails(outcome)
	}
	return outcome, nil
}

// acting is an action that may make the page do anything, so waits to see what.
func acting(do action) action {
	return func(ctx context.Context, t *tab) (result, error) {
		done, err := do(ctx, t)
		if err != nil {
			return nil, err
		}
		outcome, err := t.settle(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(outcome, done)
		return t.unsurprised(outcome)
	}
}

func back() action {
	return acting(func(ctx context.Context, t *tab) (result, error) {
		var history struct {
			CurrentIndex int
			Entries      []struct{ ID int }
		}
		if err := retry(ctx, func() error { return t.call(ctx, "Page.getNavigationHistory", nil, &history) }); err != nil {
			return nil, err
		}
		if history.CurrentIndex < 2 || history.CurrentIndex >= len(history.Entries) { // the first entry is our own empty page
			return nil, tools.Errorf(tools.NotFound, "there is no page before this one").WithHint("use browser_navigate")
		}
		return result{"navigated": true}, t.call(ctx, "Page.navigateToHistoryEntry", cdp.Params{"entryId": history.Entries[history.CurrentIndex-1].ID}, nil)
	})
}
