package readable

import (
	"io"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// The tree is our own because html.Parse gives up on deep pages, and bounds nothing else:
// it copies each unclosed <b> into every later paragraph.
const (
	// maxWork counts a token as tokenWork, and a look at an open element as 1.
	maxWork   = 500_000 * tokenWork
	tokenWork = 16
	maxNodes  = 200_000
	maxDepth  = 128
	maxSpan   = 64

	maxAttribute = 16 << 10

	// declaredMain is the rank of what the page itself calls its main content.
	declaredMain = 3
)

// node is an element or, with no tag, a text.
type node struct {
	tag string
	// text is also a link's or frame's target, an image's description, a list's first number or a field's value.
	text        string
	first, next *node
	// prose counts the bytes of visible text within, outside links.
	prose            int32
	colspan, rowspan uint8
	// rank is how surely it holds the main content.
	rank uint8
	// hidden is never shown; furniture is navigation and the like.
	hidden, furniture bool
	// layout is set when it holds what a cell of a table of data would not.
	layout bool
	// chosen is a ticked box or a selected option. multiple and disabled are as in HTML.
	chosen, multiple, disabled bool
}

type tree struct {
	root, best  *node
	title, base string
	cut         bool

	open []*node
	// last has the latest child of each open element, which a node of 64 bytes has no room for.
	last        [maxDepth]*node
	nodes, work int
}

// in reports whether word is in a list that has a space at each end.
func in(list, word string) bool {
	for word != "" {
		at := strings.Index(list[1:], word) + 1
		if at == 0 || at+len(word) == len(list) {
			break
		}
		if list[at-1] == ' ' && list[at+len(word)] == ' ' {
			return true
		}
		list = list[at:]
	}
	return false
}

const (
	voids    = " area base br col embed frame hr img input link meta param source track wbr "
	headings = " h1 h2 h3 h4 h5 h6 "
	blocks   = headings + "address article aside blockquote caption center details dialog dl fieldset figcaption figure footer form header " +
		"hr main nav ol p pre section summary table ul div li dt dd tr legend "
	unseen    = " script style template svg iframe noembed noframes datalist audio video canvas object annotation rp "
	furniture = " nav navbar navigation navheader navfooter navpath nav-panel menu sidebar sphinxsidebar breadcrumb breadcrumbs footer toc " +
		"headerlink copiable-link mw-editsection cookie-banner cookie-notice cookie-consent skip-link sr-only advert advertisement "
)

func parse(source string, scripted bool) *tree {
	t := &tree{root: &node{tag: "body"}}
	t.open = []*node{t.root}
	z := newTokenizer(source)
	for ; t.work < maxWork && t.nodes < maxNodes; t.work += tokenWork {
		kind := z.Next()
		if kind == html.ErrorToken {
			break
		}
		if kind == html.TextToken {
			if top := t.open[len(t.open)-1]; !top.hidden {
				t.add(&node{text: z.text()})
			}
			continue
		}
		name, _ := z.TagName()
		switch tag := atom.String(name); {
		case tag == "" || in(" html head body ", tag):
		case kind == html.EndTagToken:
			t.end(tag)
		case kind == html.StartTagToken && in(" script style title ", tag): // known at any depth
			if z.Next() == html.TextToken && tag == "title" && t.title == "" && !t.open[len(t.open)-1].hidden {
				t.title = string(z.Text())
			}
		default:
			empty := kind == html.SelfClosingTagToken && tag != "a" || in(voids, tag)
			if empty || tag == "noscript" && !scripted {
				z.NextIsNotRawText()
			}
			n := &node{tag: tag, hidden: in(unseen, tag) || tag == "noscript" && scripted}
			t.describe(n, z.Tokenizer)
			t.start(n, empty)
		}
	}
	t.cut = z.Err() != io.EOF //nolint:errorlint // the tokenizer returns it bare
	t.measure(t.root, false, false)
	t.choose(t.root)
	return t
}

func (t *tree) describe(n *node, z *html.Tokenizer) {
	switch n.tag {
	case "main":
		n.rank = declaredMain
	case "article":
		n.rank = 2
	}
	n.furniture = n.tag == "nav"
	refresh, content, kind := false, "", ""
	for more := true; more; {
		var key, raw []byte
		key, raw, more = z.TagAttr()
		if len(raw) > maxAttribute { // such as a picture's data
			continue
		}
		switch key, value := string(key), strings.TrimSpace(string(raw)); key {
		case "http-equiv":
			refresh = strings.EqualFold(value, "refresh")
		case "content":
			content = value
		case "type":
			kind = strings.ToLower(value)
		case "checked", "selected":
			n.chosen = true
		case "multiple":
			n.multiple = true
		case "disabled":
			n.disabled = true
		case "href", "alt", "start", "src", "value", "label":
			if pair := n.tag + "." + key; in(" a.href img.alt ol.start frame.src input.value option.label ", pair) {
				n.text = value
			} else if pair == "base.href" && t.base == "" {
				t.base = value
			}
		case "colspan":
			n.colspan = span(value)
		case "rowspan":
			n.rowspan = span(value)
		case "hidden":
			n.hidden = n.hidden || value != "until-found"
		case "aria-hidden":
			n.furniture = n.furniture || value == "true"
		case "style":
			n.hidden = n.hidden || strings.Contains(strings.ToLower(strings.ReplaceAll(value, " ", "")), "display:none")
		case "role":
			n.furniture = n.furniture || in(" navigation banner contentinfo complementary search menu menubar ", value)
			if n.layout = value == "presentation"; value == "main" {
				n.rank = declaredMain
			}
		case "class", "id":
			for word := range strings.FieldsSeq(strings.ToLower(value)) {
				// A heading's or a section's id is made from its words, which may be "menu".
				n.furniture = n.furniture || in(furniture, word) && (key == "class" || in(" div ul table ", n.tag))
				if in(" content contents main main-content apicontent ", word) {
					n.rank = max(n.rank, 1)
				}
			}
		}
	}
	if _, target, _ := strings.Cut(content, "="); refresh && n.tag == "meta" { // as in "0; url=next.html"
		n.text = strings.Trim(target, ` '"`)
	}
	if n.tag == "input" {
		n.text = shownValue(n, kind)
	}
}

// span is how many further columns or rows a cell takes.
func span(value string) uint8 {
	count, _ := strconv.Atoi(value)
	return uint8(min(max(count, 1), maxSpan) - 1)
}

func (t *tree) add(n *node) {
	t.nodes++
	depth := len(t.open) - 1
	parent := t.open[depth]
	if n.hidden = n.hidden || parent.hidden; parent.first == nil {
		parent.first = n
	} else {
		t.last[depth].next = n
	}
	t.last[depth] = n
}

// start first closes what HTML lets a page leave open.
func (t *tree) start(n *node, empty bool) {
	switch n.tag {
	case "li":
		t.close(" li ", " ul ol table ")
	case "dt", "dd":
		t.close(" dt dd ", " dl table ")
	case "tr":
		t.close(" tr ", " table ")
	case "td", "th":
		t.close(" td th ", " table ")
	case "a":
		t.close(" a ", " table ")
	case "option", "optgroup":
		t.close(" option ", " select ")
	}
	if in(blocks, n.tag) {
		t.close(" p ", " table button ")
	}
	if t.add(n); !empty && len(t.open) < maxDepth {
		t.open = append(t.open, n)
	}
}

func (t *tree) end(tag string) {
	switch {
	case in(headings, tag):
		t.close(headings, " table ")
	case in(blocks+"td th tbody thead tfoot a button select textarea"+unseen, tag):
		t.close(" "+tag+" ", " table ")
	default: // a stray </b> ends no list or listing
		t.close(" "+tag+" ", " table pre ul ol ")
	}
}

// close ends the innermost of these elements, unless a barrier comes first.
func (t *tree) close(tags, barriers string) {
	for i := len(t.open) - 1; i > 0; i-- {
		t.work++
		if tag := t.open[i].tag; in(tags, tag) {
			t.open = t.open[:i]
			return
		} else if in(barriers, tag) {
			return
		}
	}
}

func (t *tree) measure(n *node, inLink, inContent bool) {
	if n.tag == "" && !inLink {
		n.prose = int32(len(strings.TrimSpace(n.text)))
	}
	if n.tag == "select" {
		keepSelected(n)
	}
	// An article's own header has its title, and its asides are its notes.
	n.furniture = n.furniture || !inContent && in(" header footer aside ", n.tag)
	for child := n.first; child != nil; child = child.next {
		if !child.hidden {
			t.measure(child, inLink || n.tag == "a" && n.text != "", inContent || n.rank > 1 || n.tag == "section")
			n.prose += child.prose
			n.layout = n.layout || child.layout || in(headings+"table pre ", child.tag)
		}
	}
}

// choose finds the main content. An article among many, or a "content" that has
// little of the page's prose, is not it.
func (t *tree) choose(n *node) (within bool) {
	for child := n.first; child != nil; child = child.next {
		if child.hidden {
			continue
		}
		share := 100 * int64(child.prose) / int64(max(t.root.prose, 1))
		if enough := [...]int64{101, 75, 65, 10}[child.rank]; share >= enough && (t.best == nil || child.rank > t.best.rank) {
			t.best, within = child, true
		}
		within = t.choose(child) || within
	}
	n.layout = n.layout || within && n.tag == "table"
	return within
}
