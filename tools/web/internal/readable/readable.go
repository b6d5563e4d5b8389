// Package readable turns a web page into the text that a person would read, marked up
// lightly as Markdown.
package readable

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	maxText   = 4 << 20
	maxTitle  = 300
	maxLink   = 500
	maxIndent = 24
	// maxAround is how much text round an article is kept with it. So little may be a device's
	// readings, or a question to which it is the answer. With more links, it is a site's menu.
	maxAround, maxLinksAround = 2000, 3
)

// Page is what a page says.
type Page struct {
	Title, Text string
	// Omitted counts the bytes that were taken from the middle of Text; see [Kept].
	Omitted int
	// Cut is set when the page was too long to be read to its end.
	Cut bool
	// Around counts the bytes of text that were left out round the main content.
	Around int
}

// Read reads HTML that came from address. scripted says that its scripts have run.
func Read(source string, address *url.URL, scripted bool) Page {
	t := parse(source, scripted)
	here := *address
	here.User, here.Fragment = nil, ""
	base, err := here.Parse(t.base)
	if err != nil || len(t.base) > maxLink {
		base = &here
	}
	if len(base.EscapedPath()) > maxLink { // no link from it would be short enough to show
		base = &url.URL{}
	}
	render := func(n, without *node, furniture int32) *writer {
		w := &writer{base: base, linked: map[digest]bool{digestOf(here.String()): true}, furniture: furniture, without: without}
		w.children(n)
		return w
	}
	content, around := cmp.Or(t.best, t.root), 0
	if t.best != nil {
		rest := render(t.root, t.best, t.root.prose/2)
		if around = rest.out.Len(); around > 0 && around <= maxAround && len(rest.linked) <= 1+maxLinksAround && t.best.rank < declaredMain {
			content, around = t.root, 0
		}
	}
	text := render(content, nil, content.prose/2).out
	if text.Len() == 0 { // a page of nothing but navigation
		text, around = render(t.root, nil, -1).out, 0
	}
	var title writer
	title.words(t.title)
	kept := text.String()
	return Page{Title: plaintext.Shorten(title.out.String(), maxTitle), Text: kept, Omitted: text.Len() - len(kept), Cut: t.cut || text.Len() > maxText, Around: around}
}

// writer holds back spaces, line breaks and marks until a word follows them.
type writer struct {
	out    output
	base   *url.URL
	linked map[digest]bool
	// furniture with more prose than this is wrongly labelled, and is kept.
	furniture int32
	without   *node

	breaks         int
	space          bool
	indent, marker string
	opening        string
	// inline is above 0 within a cell, heading or link, which stays on one line.
	inline, lists int
	inCell        bool
}

func (w *writer) full() bool { return w.out.Len() > maxText }

func (w *writer) lineBreak(count int) {
	if w.inline > 0 {
		w.space = true
	} else if w.marker == "" {
		w.breaks = max(w.breaks, min(count, 2-min(w.lists, 1)))
	}
}

func (w *writer) write(text string) {
	if w.full() {
		return
	}
	if first := w.out.Len() == 0; first || w.breaks > 0 {
		if !first {
			w.out.add("\n\n"[:w.breaks])
		}
		w.out.add(cmp.Or(w.marker, w.indent))
	} else if w.space {
		w.out.add(" ")
	}
	w.out.add(w.opening)
	w.out.add(text)
	w.breaks, w.space, w.marker, w.opening = 0, false, "", ""
}

func (w *writer) words(text string) {
	text = plaintext.Printable(text)
	for text != "" && !w.full() {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		switch {
		case end == 0:
			_, end = utf8.DecodeRuneInString(text)
			w.space = true
		case w.inCell:
			w.write(strings.ReplaceAll(text[:end], "|", `\|`))
		default:
			w.write(text[:end])
		}
		text = text[end:]
	}
}

func (w *writer) skips(n *node) bool {
	return n.hidden || n == w.without || n.furniture && n.prose <= w.furniture || w.full()
}

func (w *writer) children(n *node) {
	for child := n.first; child != nil; child = child.next {
		w.node(child)
	}
}

func (w *writer) node(n *node) {
	switch tag := n.tag; {
	case w.skips(n):
	case tag == "":
		w.words(n.text)
	case tag == "br":
		w.lineBreak(w.breaks + 1)
	case tag == "img" && n.text != "":
		w.words("[image: " + plaintext.Shorten(n.text, maxTitle) + "]")
	case tag == "frame":
		w.pointer("frame", n.text)
	case tag == "meta":
		w.pointer("redirects to", n.text)
	case tag == "button" && w.inline == 0: // within a heading, it is the title of a part that folds
		w.space = true
		w.oneLine(n, "[", "]")
		w.space = true
	case in(" input option textarea ", tag):
		w.field(n)
	case tag == "a":
		w.link(n)
	case in(" code kbd samp tt ", tag) && !strings.HasSuffix(w.opening, "`"):
		w.marked(n, "`", "`")
	case tag == "sup": // or 10³ would read as 103
		w.marked(n, "^", "")
	case tag == "del" || tag == "s":
		w.marked(n, "~~", "~~")
	case w.inline > 0 && in(blocks+"td th ", tag):
		w.block(n, 1, w.children)
	case in(headings, tag):
		w.block(n, 2, func(n *node) { w.oneLine(n, "######"[:tag[1]-'0']+" ", "") })
	case tag == "pre":
		w.block(n, 2, w.listing)
	case tag == "table" && !n.layout:
		w.block(n, 2, w.table)
	case tag == "ul" || tag == "ol":
		w.block(n, 2, w.list)
	case tag == "li":
		w.item(n, "- ", "  ")
	case tag == "dd":
		w.item(n, "  ", "  ")
	case tag == "blockquote":
		w.block(n, 2, func(n *node) { w.item(n, "> ", "> ") })
	case in(" div dt tr summary ", tag):
		w.block(n, 1, w.children)
	case in(blocks, tag):
		w.block(n, 2, w.children)
	default:
		w.space = w.space || tag == "td" || tag == "th"
		w.children(n)
	}
}

func (w *writer) block(n *node, gap int, content func(*node)) {
	w.lineBreak(gap)
	content(n)
	w.lineBreak(gap)
}

// marked writes the marks only if something comes between them, which it reports.
func (w *writer) marked(n *node, opening, closing string) bool {
	before, size := w.opening, w.out.Len()
	w.opening += opening
	if w.children(n); w.out.Len() == size {
		w.opening = before
		return false
	}
	w.out.add(closing)
	return true
}

func (w *writer) oneLine(n *node, opening, closing string) bool {
	w.inline++
	defer func() { w.inline-- }()
	return w.marked(n, opening, closing)
}

func (w *writer) list(n *node) {
	number, err := strconv.ParseInt(n.text, 10, 32)
	if err != nil {
		number = 1
	}
	w.lists++
	for child := n.first; child != nil; child = child.next {
		if n.tag != "ol" || child.tag != "li" || w.skips(child) {
			w.node(child)
			continue
		}
		w.item(child, strconv.FormatInt(number, 10)+". ", "   ")
		number++
	}
	w.lists--
}

// item starts its first line with marker, and the others with indent.
func (w *writer) item(n *node, marker, indent string) {
	w.lineBreak(1)
	outerIndent, outerMarker, size := w.indent, w.marker, w.out.Len()
	if w.marker = cmp.Or(w.marker, w.indent); len(w.indent) < maxIndent {
		w.indent += indent
	}
	w.marker += marker
	w.children(n)
	if w.indent = outerIndent; w.out.Len() == size {
		w.marker = outerMarker
	}
	w.lineBreak(1)
}

func (w *writer) listing(n *node) {
	var raw strings.Builder
	var gather func(*node)
	gather = func(n *node) {
		for child := n.first; child != nil; child = child.next {
			if child.tag == "" || child.tag == "input" && !child.hidden {
				raw.WriteString(child.text)
			} else if !child.hidden && child.tag != "button" { // which copies the listing
				gather(child)
			}
			another := child.tag == "code" && child.next != nil && child.next.tag == "code"
			if child.tag == "br" || (child.tag == "div" || another) && !strings.HasSuffix(raw.String(), "\n") {
				raw.WriteByte('\n')
			}
		}
	}
	gather(n)
	text := strings.TrimRightFunc(strings.TrimLeft(plaintext.Printable(raw.String()), "\n"), unicode.IsSpace)
	if text == "" {
		return
	}
	fence := "```"
	if strings.Contains(text, fence) {
		fence = "~~~~"
	}
	w.opening = ""
	w.write(fence)
	for line := range strings.SplitSeq(text, "\n") {
		w.breaks = 1
		w.write(line)
	}
	w.breaks = 1
	w.write(fence)
}
