package markup

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// run is a script that leaves a mark which a test can find in a browser.
const run = `console.log('RAN'+location.pathname)`

type sample struct{ text, says string }

// activePages each run a script in Chromium, at once or on a click of #x.
func activePages() []sample {
	const img = `<img src=x onerror=` + run + `>`
	return []sample{
		{"<p>\n<ScRiPt>" + run + "</script>", "line 2 has the element <script>"},
		{img, "onerror"},
		{`<img/src="x"/ONERROR="` + run + `">`, "onerror"},
		{"<img src='x'\fonerror\n=\n" + run + ">", "onerror"},
		{`<svg onload=` + run + `>`, "onload"},
		{`<svg><script>` + run + `</script></svg>`, "<script>"},
		{`<details open ontoggle=` + run + `>`, "ontoggle"},
		{`<iframe srcdoc="&lt;script>` + strings.Replace(run, "location", "parent.location", 1) + `&lt;/script>"></iframe>`, "<iframe>"},
		{`<svg><style>` + img + `</style></svg>`, "onerror"},
		{`<style><a title="</style>` + img + `">`, "onerror"},
		{`<noscript><p title="</noscript>` + img + `">`, "onerror"},
		{`<textarea><!--</textarea>` + img + `-->`, "onerror"},
		{`<math><mtext><table><mglyph><style><!--</style>` + img + `-->`, "onerror"},
		{`<svg><![CDATA[><a title="]]>` + img + `">`, "onerror"},
		{`<![CDATA[>` + img + `]]>`, "onerror"},
		{`<!-->` + img + `-->`, "onerror"},
		{`<!-- --!>` + img + `-->`, "onerror"},
		{`<title></p title="</title>` + img + `">`, "onerror"},
		{`<img src=x onerror=` + run + ` `, "never closed"},
		{`<a id=x href="javascript:` + run + `">a</a>`, "javascript:"},
		{"<a id=x href=\" \x01JaVa\tScRiPt:" + run + `">a</a>`, "javascript:"},
		{`<a id=x href="&#106avas&#x63;ript&colon;` + run + `">a</a>`, "javascript:"},
		{`<a id=x href="java&NewLine;scr&Tab;ipt:` + run + `">a</a>`, "javascript:"},
		{`<a id=x href="java&#9script:` + run + `">a</a>`, "javascript:"},
		{`<a id=x href="&#1javascript:` + run + `">a</a>`, "javascript:"},
		{`<a id=x href="&#00000000000000106;avascript:` + run + `">a</a>`, "javascript:"},
		{`<svg><a id=x xlink:href="javascript:` + run + `"><text>a</text></a></svg>`, "javascript:"},
		{`<svg><a id=x><animate attributeName=href dur=9s values="javascript:` + run + `"/><text>a</text></a></svg>`, "animation"},
		{`<form><button id=x formaction="javascript:` + run + `">a</button></form>`, "javascript:"},
	}
}

func passivePages() []string {
	return []string{
		``, `1 < 2, onclick=x and javascript: are only words`,
		"\uFEFF<!DOCTYPE html>\r\n<html><head><meta charset=utf-8><title>é</title></head><body><h1>Shed</h1></body></html>",
		`<meta http-equiv="Content-Type" content="text/html; charset=utf-8">`,
		`<pre>&lt;script>` + run + `&lt;/script></pre><!-- <b>old</b> -->`,
		`<style>@media (width < 600px) { a > b { color: red } }</style><table><td title="JavaScript: the book">1`,
		`<a id=x href="#top">a</a><a href="https://example.org/?q=javascript:">b</a><details open><summary>c</summary></details>`,
		`<img src="data:image/png;base64,AAAA"><img src="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' onload=%22` + run + `%22/%3E">`,
		`<svg><style><![CDATA[ a { fill: red } ]]></style><circle r=1><animate attributeName=r to=9 /></circle></svg><math><mi>x</mi></math>`,
	}
}

func svg(inside string) string { return `<svg xmlns="` + svgSpace + `">` + inside + `</svg>` }

func activeDrawings() []sample {
	return []sample{
		{svg(`<script>` + run + `</script>`), "<script>"},
		{svg(`<_:script xmlns:_="` + svgSpace + `">` + run + `</_:script>`), "<script>"},
		{svg(`<_:svg xmlns:_="` + svgSpace + `" onload="` + run + `"/>`), "onload"},
		{`<!DOCTYPE svg [<!ENTITY e "&#60;script>` + run + `&#60;/script>">]>` + svg(`&e;`), "DOCTYPE"},
		{`<!DOCTYPE svg [<!ATTLIST svg onload CDATA "` + run + `">]>` + svg(``), "DOCTYPE"},
	}
}

func passiveDrawings() []string {
	return []string{
		svg(``),
		"\uFEFF<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<!" + svgDoctype + ">\r\n<!-- a -->" + svg(`<text xml:space="preserve">url(a) &amp; é</text>`) + "\r\n",
		svg(`<style><![CDATA[ a > b { fill: url( "#g" ) } ]]></style><rect fill="url(#g)"><animate attributeName="x" to="5"/></rect>`),
		svg(`<use xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="#a"/><image href="data:image/png;base64,AAAA"/>`),
	}
}

func judge(t *testing.T, check func(string) error, passive []string, refused []sample) {
	for _, text := range passive {
		if err := check(text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, sample := range refused {
		if err := check(sample.text); err == nil || !strings.Contains(err.Error(), sample.says) {
			t.Errorf("%.200q: got %v, want %q", sample.text, err, sample.says)
		}
	}
}

func TestCheckHTML(t *testing.T) {
	judge(t, CheckHTML, append(passivePages(), strings.Repeat("<b>", 100_000)), append(activePages(), []sample{
		{`<object data=a>`, "<object>"}, {`<embed>`, "<embed>"}, {`<applet>`, "<applet>"}, {`<frameset>`, "<frameset>"},
		{`<base href=//a>`, "<base>"}, {`<link rel=preconnect href=//a>`, "<link>"},
		{`<meta content="0;url=//a" HTTP-EQUIV=" Refresh">`, "refresh"},
		{`<a href=VBScript:a>`, "vbscript:"}, {`<p style="background:url(javascript:a)">`, "javascript:"},
		{`<a href="data: text/html,a">`, "data:"}, {`<a href="data:image/svg+xml,a">`, "data:"},
		{"<scr\x1b(Bipt>", "U+001B"}, {"<\x00s\x00", "U+0000"}, {"\xff\xfe", "UTF-8"},
		{strings.Repeat("<a ", 20_000) + ">", "too many tags"},
		{strings.Repeat("<a><!--", 20_000), "too many tags"},
		{strings.Repeat(" ", maxSize+1), "limit"},
	}...))
}

func TestCheckSVG(t *testing.T) {
	judge(t, CheckSVG, passiveDrawings(), append(activeDrawings(), []sample{
		{``, "no <svg>"}, {`<svg/>`, "xmlns"}, {`<html/>`, "outside"}, {svg(``) + svg(``), "outside"}, {"Here: " + svg(``), "text outside"},
		{svg(`<g>`), "well-formed"}, {svg(`&nbsp;`), "well-formed"}, {svg(`<g x="1" x="2"/>`), "twice"}, {svg(`<use xlink:href="#a"/>`), "prefix"},
		{`<?xml version="1.0" encoding="UTF-7"?>` + svg(``), "UTF-8"}, {`<?xml-stylesheet href="a"?>` + svg(``), "instruction"},
		{svg(`<foreignObject/>`), "foreignObject"}, {svg(`<p xmlns="http://www.w3.org/1999/xhtml"/>`), "xmlns"},
		{svg(`<image href="/etc/passwd"/>`), "reference"}, {svg(`<use href="data:image/svg+xml,a"/>`), "data:"},
		{svg(`<g xml:base="//a"/>`), "base"}, {svg(`<set attributeName="xlink:href" to="//a"/>`), "animation"},
		{svg(`<g fill="URL('//a')"/>`), "reference"}, {svg(`<g style="fill:\75rl(//a)"/>`), "style"},
		{svg(`<style>@im<!-- -->port "a";</style>`), "@import"}, {svg(`<style>u<g/>rl(a)</style>`), "inside <style>"},
		{svg(strings.Repeat("<g>", 300)), "deep"},
	}...))
}

// shuffled makes pages of the pieces on which parsers disagree.
func shuffled(count int) (pages []string) {
	pieces := strings.Split(`<svg>|</svg>|<math>|<mtext>|<mglyph>|<table>|<style>|</style>|<noscript>|</noscript>|<title>|</title>|<textarea>|</textarea>|<xmp>|</xmp>|`+
		`<select>|<template>|<foreignObject>|<!--|-->|--!>|<![CDATA[|]]>|<?|<|</|>|"|'|=|/| |<a title="|</p x='|&lt;|<img src=x |img src=x | onerror=`+run+` |script>`+run, "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		var page strings.Builder
		for range 2 + random.IntN(10) {
			page.WriteString(pieces[random.IntN(len(pieces))])
		}
		pages = append(pages, page.String())
	}
	return pages
}

// agreeWithTheTree holds that no tree built from an accepted page is active.
func agreeWithTheTree(t *testing.T, text string) {
	if CheckHTML(text) != nil {
		return
	}
	for _, scripting := range []bool{true, false} {
		tree, err := html.ParseWithOptions(strings.NewReader(text+"\n</body>"), html.ParseOptionEnableScripting(scripting))
		if err != nil {
			continue
		}
		for node := range tree.Descendants() {
			if node.Type == html.ElementNode && activeTag(html.Token{Data: node.Data, Attr: node.Attr}) != "" {
				t.Fatalf("%q was accepted, and has <%s %v>", text, node.Data, node.Attr)
			}
		}
	}
}

func TestNoAcceptedPageHasAnActiveTree(t *testing.T) {
	for _, page := range shuffled(10_000) {
		agreeWithTheTree(t, page)
	}
}

func FuzzCheck(f *testing.F) {
	for _, sample := range append(activePages(), activeDrawings()...) {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		agreeWithTheTree(t, text)
		if CheckSVG(text) == nil && !strings.Contains(text, "svg") {
			t.Errorf("%q passed for an SVG", text)
		}
	})
}
