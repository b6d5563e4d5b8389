package web

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/web/internal/readable"
)

const (
	// sniffed is how much of a body shows what kind it is.
	sniffed   = 512
	usualPage = 250_000
)

const (
	tooLong = "the page is too long to be read to its end"
	noText  = "the page has no text; it may need a browser to run its scripts"
)

// content is a body as the caller gets it.
type content struct {
	Status      int    `json:"status,omitempty"`
	URL         string `json:"url"`
	ContentType string `json:"content_type"`
	Title       string `json:"title,omitempty"`
	Body        string `json:"body"`
	Truncated   bool   `json:"truncated"`
	Bytes       int    `json:"bytes"`
	TotalBytes  int64  `json:"total_bytes"`
	Binary      bool   `json:"binary,omitempty"`
	Note        string `json:"note,omitempty"`
}

// answer is a response that has been read.
type answer struct {
	status int
	url    *url.URL
	header http.Header
	// start shows what kind the body is. Unless that is binary, body has up to limit bytes of it, and one more.
	start []byte
	body  spill
	limit int
	// size is what the server announced, or -1.
	size   int64
	binary bool
}

// sniff describes a response, by the start of its body, and leaves all of that to be read.
func sniff(response *http.Response) (a answer, body io.Reader, _ error) {
	a = answer{status: response.StatusCode, url: response.Request.URL, header: response.Header, size: response.ContentLength}
	buffered := bufio.NewReader(response.Body)
	start, err := buffered.Peek(sniffed)
	if err != nil && !errors.Is(err, io.EOF) {
		return a, nil, broken(response, err)
	}
	a.start, a.binary = bytes.Clone(start), isBinary(start, a.header.Get("Content-Type"))
	return a, buffered, nil
}

// receive reads up to limit bytes, and no more than the start of what is not text.
// Whatever the error, the caller must close the answer's body.
func (f *family) receive(ctx context.Context, x exchange, limit int) (a answer, err error) {
	err = x.send(ctx, f.guard, func(response *http.Response) (err error) {
		var body io.Reader
		if a, body, err = sniff(response); err != nil || a.binary {
			return err
		}
		a.body.newSpool, a.limit = f.newSpool, limit
		_, err = io.Copy(&a.body, io.LimitReader(body, int64(limit)+1))
		return broken(response, err)
	})
	return a, err
}

// broken tells a fault in the compression from one in the network.
func broken(response *http.Response, err error) error {
	if err != nil && response.Uncompressed && (strings.HasPrefix(err.Error(), "gzip:") || strings.HasPrefix(err.Error(), "flate:")) {
		return tools.Errorf(tools.Failed, "the server's compressed answer is damaged").WithHint("try again; the fault is at that end")
	}
	return err
}

// isBinary goes by the bytes, since servers mislabel both ways.
func isBinary(start []byte, contentType string) bool {
	if charset := declaredCharset(start, contentType); strings.HasPrefix(charset, "utf16") {
		return false
	}
	controls := 0
	for _, b := range start {
		if b < '\t' || b > '\r' && b < ' ' && b != 0x1a && b != 0x1b {
			controls++
		}
	}
	return controls > max(1, len(start)/50) || bytes.HasPrefix(start, []byte("%PDF-"))
}

func (a answer) isHTML(text string) bool {
	if kind, _, _ := strings.Cut(strings.ToLower(a.header.Get("Content-Type")), ";"); kind != "" && kind != "application/octet-stream" {
		return strings.Contains(kind, "html")
	}
	start := strings.ToLower(strings.TrimSpace(text[:min(len(text), sniffed)]))
	return strings.HasPrefix(start, "<!doctype html") || strings.HasPrefix(start, "<html")
}

func (a answer) describe() content {
	return content{Status: a.status, URL: netguard.Redact(a.url), ContentType: plaintext.Shorten(a.header.Get("Content-Type"), 200)}
}

// present gives an answer as text of at most limit bytes. HTML stays as it is if raw is set.
func (f *family) present(ctx context.Context, a answer, limit int, raw bool) (content, error) {
	c := a.describe()
	if packing := a.header.Get("Content-Encoding"); len(a.start) > 0 && slices.Contains(strings.Fields("br compress deflate gzip zstd"), packing) {
		return c, tools.Errorf(tools.Failed, "the answer is compressed with %s, which was not asked for", names.Quote(packing)).
			WithHint(`web_fetch with "save_as" keeps it as it came`)
	}
	if a.binary {
		c.Binary, c.TotalBytes = true, max(a.size, 0)
		c.Note = `this is not text; web_fetch with "save_as" puts it in the workspace`
		return c, nil
	}
	if err := f.converting.Take(ctx); err != nil {
		return c, err
	}
	defer f.converting.Give()
	received, overran := min(a.body.size(), a.limit), a.body.size() > a.limit
	defer collect(received)
	data, err := a.body.load(a.limit)
	if err != nil {
		return c, err
	}
	text, cut, err := f.decode(ctx, data, a.header.Get("Content-Type"))
	if collect(received); err != nil {
		return c, err
	}
	if !raw && a.isHTML(text) {
		c.setPage(readable.Read(text, a.url, false), limit)
	} else if c.setText(text, limit); overran {
		c.TotalBytes = max(c.TotalBytes, a.size)
	}
	if cut {
		c.Truncated, c.Note = true, tooLong
	} else if overran && c.Note != tooLong {
		c.Truncated, c.Note = true, fmt.Sprintf("only the first %d bytes of the answer were read", received)
	}
	return c, nil
}

// collect gives back what a large page has left behind, or the next step's memory would come on top.
func collect(size int) {
	if size > maxPage/4 {
		debug.FreeOSMemory()
	}
}

func (c *content) setPage(page readable.Page, limit int) {
	c.Title = page.Title
	c.setText(page.Text, limit)
	if c.TotalBytes += int64(page.Omitted); page.Cut {
		c.Truncated, c.Note = true, tooLong
	} else if page.Text == "" {
		c.Note = noText
	} else if page.Around > 0 {
		c.Note = fmt.Sprintf(`%d bytes of text round the main content are left out; web_fetch with "raw" gives the whole page`, page.Around)
	}
}

// setText counts the marker within the limit.
func (c *content) setText(text string, limit int) {
	limit = min(limit, maxReturned)
	c.TotalBytes, c.Truncated = int64(len(text)), len(text) > limit
	switch {
	case !c.Truncated:
		c.Body = text
	case limit < 2*len(excerpt.Marker):
		c.Body = strings.ToValidUTF8(text[:limit], "")
	default:
		c.Body, _ = excerpt.Of(text, limit-len(excerpt.Marker))
	}
	c.Bytes = len(c.Body)
}

// refusal is the error for a status that brought no page or file.
func (a answer) refusal() *tools.Error {
	code, hint := tools.Failed, "check the request"
	switch {
	case a.status == http.StatusNotFound || a.status == http.StatusGone:
		code, hint = tools.NotFound, "check the URL"
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		hint = "it wants a login, or turns programs away"
	case a.status == http.StatusTooManyRequests || a.status >= http.StatusInternalServerError:
		hint = "try again later"
	}
	return tools.Errorf(code, "%s answered %d %s", netguard.Redact(a.url), a.status, http.StatusText(a.status)).WithHint("%s", hint)
}
