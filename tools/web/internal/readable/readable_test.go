package readable

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func read(source string) Page {
	return Read(source, &url.URL{Scheme: "https", User: url.UserPassword("me", "secret"), Host: "a.test", Path: "/doc/p"}, false)
}

func TestAPageBecomesText(t *testing.T) {
	for source, want := range map[string]string{
		"<H1>Pump</H1>\r\n<p>It <b>runs</b>\r\n at&nbsp;5&#8239;V &amp; 2&deg;<p>Next<br>line":                            "# Pump\n\nIt runs at 5 V & 2°\n\nNext\nline",
		"<script>a='<p>no'</script><style>p{}</style><p hidden>no</p><svg><title/>no</svg>yes":                            "yes",
		"<header>Site</header><nav>Home</nav><p>The whole story is here.</p><footer>Us</footer>":                          "The whole story is here.",
		"<p>Cookies</p><main><header><h2>Title</h2></header>Story</main>":                                                 "## Title\n\nStory",
		"<article>first</article><article>other</article>":                                                                "first\n\nother",
		"<nav><a href=/x>Home</a><p>This was never closed.":                                                               "[Home](https://a.test/x)\n\nThis was never closed.",
		"<nav><a href=/x>Only</a></nav>":                                                                                  "[Only](https://a.test/x)",
		"<ol start=3><li>a<ul><li><p>b<li>c</ul><li>d</ol>e":                                                              "3. a\n   - b\n   - c\n4. d\n\ne",
		"<pre>\nif (a &lt; b)\n\n  <b>go</b>();\n</pre>":                                                                  "```\nif (a < b)\n\n  go();\n```",
		"<pre><code>a</code><code>b</code></pre>":                                                                         "```\na\nb\n```",
		"<table><tr><th>R<th>1<th>0<tr><td rowspan=2>CR<td colspan=2>a|b<tr><td><p>x<td>y":                                "| R | 1 | 0 |\n|---|---|---|\n| CR | a\\|b | |\n| | x | y |",
		"<table><tr><td><h2>Layout</h2><td>text</table>":                                                                  "## Layout\n\ntext",
		"<a href=q#x>one</a> <a href=q>two</a> <a href=#x>3</a> <a href=javascript:f()>4</a>":                             "[one](https://a.test/doc/q) two 3 4",
		"<base href=//b.test/><a href='a (1).pdf'><img alt=sheet></a><a href=/none></a>":                                  "[[image: sheet]](https://b.test/a%20%281%29.pdf)",
		"<h2>Use <code>x</code><a href=#u>¶</a></h2>10<sup>3</sup> \x1b[2J":                                               "## Use `x`\n\n10^3 [2J",
		"<h3><button>How often?</button></h3><p>Daily<button>Copy</button>":                                               "### How often?\n\nDaily [Copy]",
		"<frameset><frame src=menu><frame src=/main></frameset>":                                                          "[frame](https://a.test/doc/menu)\n[frame](https://a.test/main)",
		`<META content="0; URL='/ui?a=1'" HTTP-EQUIV=Refresh>`:                                                            "[redirects to](https://a.test/ui?a=1)",
		`<meta http-equiv=refresh content=5><meta name=viewport content="width=9">41`:                                     "41",
		"<script>" + strings.Repeat("a ", 2*maxGaps) + "</script><img src='" + strings.Repeat("a", 1<<20) + "'>after":     "after",
		"Limit:<input value=400>%<input type=password value=no><input value=no type=Hidden><input type=submit value=no>":  "Limit: 400 %",
		"<input type=checkbox checked value=no>Pump<input type=radio>Fan<textarea>boot\nok</textarea>":                    "[x] Pump [ ] Fan boot ok",
		"<select><option>no<optgroup><option selected>auto<option>no</select><select><option>first<option>no</select>end": "auto first end",
		"<p>ALARM</p><article>The tank holds a thousand litres.</article>":                                                "ALARM\n\nThe tank holds a thousand litres.",
		"<select multiple><option>no</select><select><option disabled>no<option label=Lab>no</select>":                    "Lab",
		"<pre><button>Copy</button><select><option selected>no<option selected>b</select> <input value=4></pre>":          "```\nb 4\n```",
		"<table><tr><td>top<tr><td><div class=content><p>The first paragraph.<p>The next.</div></table>":                  "top\n\nThe first paragraph.\n\nThe next.",
		"<a href=/1>1</a><a href=/2>2</a><a href=/3>3</a><a href=/4>4</a><article>Story</article>":                        "Story",
		"<noscript><p>No scripts</p></noscript>":                                                                          "No scripts",
		strings.Repeat("<div>", 5000) + "<script>no</script>deep":                                                         "deep",
	} {
		if got := read(source); got.Text != want || got.Cut {
			t.Errorf("%.90q:\n got %q\nwant %q", source, got.Text, want)
		}
	}
	if got := read("<title> A &amp;\n B </title><svg><title>icon</title></svg>"); got != (Page{Title: "A & B"}) {
		t.Errorf("got %+v", got)
	}
}

func TestTextThatIsLeftOutIsCounted(t *testing.T) {
	story, comments := strings.Repeat("a", 3*maxAround), strings.Repeat("b", maxAround+1)
	for source, want := range map[string]int{
		"<nav>Home</nav><main>" + story + "</main>":   0,
		"<p>ALARM<main>" + story + "</main>":          len("ALARM"),
		"<article>" + story + "</article>" + comments: len(comments),
	} {
		if got := read(source); got.Text != story || got.Around != want {
			t.Errorf("%.30q gave %d bytes, with %d round them, want %d", source, len(got.Text), got.Around, want)
		}
	}
}

func floods() map[string]string {
	fill := func(start, piece string) string { return start + strings.Repeat(piece, (4<<20)/len(piece)) }
	return map[string]string{
		"attributes": fill("<a ", "b ") + ">",
		"nested":     fill("", "<b>x"), "stray ends": fill(strings.Repeat("<i>", maxDepth), "</b>"),
		"spans": fill("<table><tr>", "<td colspan=999>"), "indented": fill(strings.Repeat("<li><ul>", 50)+"<pre>", "x\n"),
	}
}

func TestAFloodIsCutShort(t *testing.T) {
	t.Parallel()
	for name, source := range floods() {
		if page := read(source); !page.Cut || len(page.Text)+page.Omitted > maxText+maxLink {
			t.Errorf("%s: %d bytes, cut %v", name, len(page.Text), page.Cut)
		}
	}
}

func BenchmarkFloods(b *testing.B) {
	for name, source := range floods() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				read(source)
			}
		})
	}
}

func TestNoOrderOfTagsLosesAWord(t *testing.T) {
	t.Parallel()
	random, tags := rand.New(rand.NewPCG(1, 2)), strings.Fields("p div b a ul ol li table tr td th tbody pre h2 code blockquote dl dd br sup")
	for range 500 {
		var source strings.Builder
		for i := range 20 {
			fmt.Fprintf(&source, "<%s%s> w%d. ", "/"[:random.IntN(3)/2], tags[random.IntN(len(tags))], i)
		}
		text := read(source.String()).Text
		for i := range 20 {
			if strings.Count(text, fmt.Sprintf("w%d.", i)) != 1 {
				t.Fatalf("w%d in %s gave %q", i, &source, text)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("<main><ol start=1><li><a href=x>é</a><table><tr><td rowspan=2><pre>a</pre></table><title>t</title>")
	f.Fuzz(func(t *testing.T, source string) {
		page := read(strings.ToValidUTF8(source, ""))
		if text := page.Title + page.Text; !utf8.ValidString(text) || strings.Contains(text, "\x1b") || strings.Contains(text, "me:secret@") && !strings.Contains(source, "secret") {
			t.Errorf("got %q", text)
		}
	})
}

func BenchmarkAPageAtTheLimits(b *testing.B) {
	page := strings.Repeat(`<p>The pump runs <a href="/x">every</a> hour, and some more words follow here.</p>`+"\n", 46_000)
	b.ReportAllocs()
	for b.Loop() {
		Read(page, &url.URL{Scheme: "http", Host: "a.test"}, false)
	}
}
