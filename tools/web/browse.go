package web

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/web/internal/readable"
)

type browseArgs struct {
	URL      string `json:"url"`
	MaxBytes int    `json:"max_bytes,omitempty" default:"50000" min:"1"`
	Private  bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
}

type browseResult struct {
	URL       string `json:"url"`
	Title     string `json:"title"`
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`
	// Via is "browser" or "fetch".
	Via  string `json:"via"`
	Note string `json:"note,omitempty"`
}

func (f *family) browseTool() *tools.Tool {
	return tools.New(tools.Spec[browseArgs]{
		Name:        "browse",
		Description: "Read a web page's main text after its scripts have run.",
		Risk:        []tools.Class{tools.Net},
		Timeout:     3 * time.Minute, // a browser starts slowly on a small host
	}, f.browse)
}

func (f *family) browse(ctx context.Context, args browseArgs) (browseResult, error) {
	x, err := f.planFetch(fetchArgs{URL: args.URL, Method: http.MethodGet, Private: args.Private})
	if err != nil {
		return browseResult{}, err
	}
	var unscripted error
	// The browser knows nothing of a list of domains.
	if f.Render != nil && len(f.Domains) == 0 {
		c, err := f.render(ctx, x, args.MaxBytes)
		if err == nil || tools.AsError(err).Code != tools.Unavailable {
			return c.browsed("browser"), err
		}
		unscripted = err
	}
	x.timeoutKey = `web_fetch's "timeout_ms"`
	a, err := f.receive(ctx, x, maxPage)
	defer a.body.close()
	switch {
	case err != nil:
		return browseResult{}, err
	case a.status >= http.StatusBadRequest:
		return browseResult{}, a.refusal()
	}
	html := !a.binary && a.isHTML(string(a.start))
	c, err := f.present(ctx, a, args.MaxBytes, false)
	if html && a.status == http.StatusOK && unscripted != nil {
		c.Note = strings.TrimPrefix(c.Note+"; its scripts were not run: "+unscripted.Error(), "; ")
	}
	return c.browsed("fetch"), err
}

func (f *family) render(ctx context.Context, x exchange, limit int) (content, error) {
	shown, err := f.Render(ctx, RenderRequest{URL: x.url.String(), AllowPrivate: x.private})
	if err != nil {
		return content{}, err
	}
	address, _ := netguard.Parse(shown.URL)
	address = cmp.Or(address, x.url)
	if err := f.converting.Take(ctx); err != nil {
		return content{}, err
	}
	defer f.converting.Give()
	defer collect(len(shown.HTML))
	page := readable.Read(shown.HTML[:min(len(shown.HTML), maxPage)], address, true)
	page.Cut = page.Cut || shown.Truncated || len(shown.HTML) > maxPage
	c := content{URL: netguard.Redact(address)}
	if c.setPage(page, limit); c.Note == noText {
		c.Note = "the page shows no text"
	}
	return c, nil
}

func (c content) browsed(via string) browseResult {
	return browseResult{URL: c.URL, Title: c.Title, Text: c.Body, Truncated: c.Truncated, Via: via, Note: c.Note}
}
