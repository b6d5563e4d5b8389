package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// SetProxy makes [proxy] say what p does. It writes only the keys that change.
func (d *Draft) SetProxy(p Proxy) error {
	byHand := d.Faultf("proxy", "edit it by hand, or put its keys under a [proxy] heading", "[proxy] is written in a way that this command cannot edit")
	for i, wanted := range p.assignments() {
		if wanted == d.ProxySettings().assignments()[i] {
			continue
		}
		d.text.assign("proxy", wanted[0], wanted[1])
		settings, err := Parse(d.Home, d.Path, d.text.bytes())
		if err != nil {
			return byHand
		}
		d.Config = settings
	}
	if !slices.Equal(d.ProxySettings().assignments(), p.assignments()) {
		return byHand
	}
	return d.CheckProxy()
}

// assignments are keys with their values as TOML. enabled is last, since its default
// follows from the others.
func (p Proxy) assignments() [][2]string {
	quote := func(text string) string { return strings.TrimPrefix(Setting{Value: text}.String(), " = ") }
	list := func(texts []string) string {
		quoted := make([]string, len(texts))
		for i, text := range texts {
			quoted[i] = quote(text)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	return [][2]string{
		{"http_proxy", quote(p.HTTP)}, {"https_proxy", quote(p.HTTPS)}, {"all_proxy", quote(p.All)}, {"no_proxy", list(p.NoProxy)},
		{"scope", quote(p.Scope)}, {"services", list(p.Services)}, {"enabled", strconv.FormatBool(p.Enabled)},
	}
}

// assign gives a key of a top-level table a value, and keeps every comment.
func (d *document) assign(table, key, value string) {
	var joined strings.Builder
	for _, line := range d.lines {
		joined.WriteString(line.text + "\n")
	}
	text := joined.String()
	lineAt := func(offset int) int { return strings.Count(text[:offset], "\n") }

	var parser unstable.Parser
	parser.Reset([]byte(text))
	heading, insertAt, dotted := "", -1, ""
	for parser.NextExpression() {
		node := parser.Expression()
		var path []string
		span := node.Raw
		for parts := node.Key(); parts.Next(); {
			if path = append(path, string(parts.Node().Data)); node.Kind != unstable.KeyValue {
				span = parts.Node().Raw
			}
		}
		start, end := int(span.Offset), int(span.Offset+span.Length)
		name := strings.ToLower(strings.Join(path, "."))
		if node.Kind != unstable.KeyValue {
			heading, name = name+".", ""
		}
		if heading+name == table+"."+key {
			first, last := lineAt(start), lineAt(end)
			before, _, _ := strings.Cut(d.lines[first].text, "=")
			after, _, _ := strings.Cut(text[end:], "\n")
			if first == last {
				d.lines[first].text = before + "= " + value + after
			} else { // there may be comments among its lines
				d.commentOut(statement{start: first, end: last + 1})
				d.insert(last+1, before+"= "+value)
			}
			return
		}
		if strings.HasPrefix(heading+name, table+".") {
			if insertAt = lineAt(end) + 1; heading == "" {
				dotted = path[0] + "."
			}
		}
	}
	if insertAt < 0 {
		if len(d.lines) > 0 {
			d.insert(len(d.lines), "")
		}
		d.insert(len(d.lines), "["+table+"]")
		insertAt = len(d.lines)
	}
	d.insert(insertAt, dotted+key+" = "+value)
}
