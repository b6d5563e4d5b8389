package browser

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// RenderRequest names a page for [Browser.Render].
type RenderRequest struct {
	URL string
	// AllowPrivate lets it load from the local network. The caller must have been granted that.
	AllowPrivate bool
}

// Page is what a page shows once its scripts have run.
type Page struct {
	HTML string
	// URL is where it ended up.
	URL string
	// Truncated says that there was more than the limit.
	Truncated bool
}

// Render loads a page in a new tab with no cookies. Where no browser can be had, or
// the answer is not a page, the error's code is [tools.Unavailable].
func (b *Browser) Render(ctx context.Context, request RenderRequest) (Page, error) {
	address, err := netguard.Parse(request.URL)
	if err := cmp.Or(b.available(), err); err != nil {
		return Page{}, err
	}
	ctx, cancel := until(ctx, b.lifetime)
	defer cancel()
	t, err := b.open(ctx, tabKind{private: request.AllowPrivate}, false)
	if err != nil {
		return Page{}, cmp.Or[error](context.Cause(ctx), tools.Errorf(tools.Unavailable, "%v", err).WithHint("%s", tools.AsError(err).Hint))
	}
	defer t.close(true)
	outcome, err := t.run(ctx, actionTimeout, func(ctx context.Context, t *tab) (result, error) { return t.render(ctx, address) })
	html, _ := outcome["html"].(string)
	finalURL, _ := outcome["url"].(string)
	return Page{HTML: html, URL: finalURL, Truncated: outcome["cut"] == true}, err
}

func (t *tab) render(ctx context.Context, address *url.URL) (result, error) {
	if err := t.call(ctx, "Network.enable", nil, nil); err != nil {
		return nil, err
	}
	_, err := t.load(ctx, address)
	// An error's page, a file and plain text are all better read without a browser.
	switch got := t.latest().document; {
	case got.Status == 0 || err != nil && tools.AsError(err).Code != tools.Failed:
	case err != nil || got.Status >= http.StatusBadRequest || !strings.Contains(got.MimeType, "html"):
		return nil, tools.Errorf(tools.Unavailable, "the browser was answered with status %d, and no page to show", got.Status).WithHint("read it with web_fetch")
	}
	if err != nil {
		return nil, err
	}
	if t.private {
		defer t.exit.Grant()()
	}
	if err := t.awaitContent(ctx); err != nil {
		return nil, err
	}
	return t.describe(ctx, "html", nil)
}

// awaitContent gives a page that has loaded a while to fetch and draw what it is about.
func (t *tab) awaitContent(ctx context.Context) error {
	for end := time.Now().Add(stragglers); time.Now().Before(end); {
		fetching, still := t.fetching(), false
		if err := cmp.Or(t.ask(ctx, "still", nil, &still), t.awaitLoad(ctx)); err != nil || still && !fetching && !t.fetching() {
			return err
		}
	}
	return nil
}

func (t *tab) fetching() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.news.requests) > 0
}
