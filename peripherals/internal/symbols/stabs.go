package symbols

import "strings"

// The kinds of stab that matter here, as in "The stabs debug format".
const (
	stabHeader   = 0x00
	stabGlobal   = 0x20
	stabFunction = 0x24
	stabData     = 0x26
	stabBSS      = 0x28
	stabReadOnly = 0x2c
	stabSource   = 0x64

	stabSize = 12
	// maxStabText bounds the text of all stabs, since several can share theirs.
	maxStabText  = 8 << 20
	maxStabTypes = 200_000
)

// readStabs returns the variables that have a fixed place.
func readStabs(table []byte, texts string, wordSize uint32) (variables []variable) {
	p := &stabParser{wordSize: wordSize, numbered: map[string]*dataType{}, tags: map[string]*dataType{}}
	var file, function string
	var base, nextBase uint32
	room := maxStabText
	for c := (cursor{rest: table}); len(c.rest) >= stabSize && room > 0 && len(variables) < maxSymbols; {
		offset, stab, value := c.fixed(4), c.take(4)[0], c.fixed(4)
		if stab == stabHeader {
			base, nextBase = nextBase, nextBase+value
			continue
		}
		text := textAt(texts, base+offset, maxString)
		if room -= len(text) + 1; stab == stabSource {
			p.endUnit()
			file = text
			continue
		}
		name, class, typ := p.definition(text)
		v := variable{linkName: name, name: sourceName(name), file: file, address: value, typ: func() *dataType { return typ }}
		switch {
		case typ == nil:
		case stab == stabFunction && (class == "F" || class == "f"):
			function = v.name
		case stab == stabGlobal:
			v.address = 0
			variables = append(variables, v)
		case stab == stabData || stab == stabBSS || stab == stabReadOnly || stab == stabFunction:
			if class == "V" && function != "" {
				v.name = function + "::" + v.name
			}
			variables = append(variables, v)
		}
	}
	p.endUnit()
	return variables
}

// definition reads "name:class type". typ is nil if it is something else.
func (p *stabParser) definition(text string) (name, class string, typ *dataType) {
	p.rest, p.failed = text, false
	name = p.name()
	class = p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "FGPRSTVfprtv"))]
	p.rest = p.rest[len(class):]
	if typ = p.typ(0); p.failed {
		return "", "", nil
	}
	if strings.HasPrefix(class, "T") && typ.kind != alias && typ.kind != opaque {
		p.tags[lastName(name)] = typ
	}
	// The compiler's own names for anonymous types have a dot, or are blank.
	if strings.ContainsAny(class, "Tt") && typ.name == "" && !strings.Contains(name, ".") {
		typ.name = strings.TrimSpace(name)
	}
	if strings.HasSuffix(name, "_Fract") || strings.HasSuffix(name, "_Accum") {
		typ.kind = opaque // fixed point, which is written as if it were floating
	}
	return name, class, typ
}

// endUnit joins references by name to their definitions. Numbers start again.
func (p *stabParser) endUnit() {
	for _, t := range p.references {
		if t.kind == alias && t.target == nil {
			t.target = p.tags[lastName(t.name)]
		}
	}
	for _, t := range p.structs {
		for i, m := range t.members {
			// Every member has a width, and only its type tells whether it is a bit field.
			if kind := m.typ.plain().kind; kind != integer && kind != enumeration && kind != boolean || m.bits > 64 {
				t.members[i].bits = 0
			}
		}
	}
	p.numbered, p.references, p.structs = map[string]*dataType{}, nil, nil
}
