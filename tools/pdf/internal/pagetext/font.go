package pagetext

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
)

// glyph is what a code draws. Its width is a part of the font's size.
type glyph struct {
	text  string
	width float64
}

// font works out each glyph when it is first drawn.
type font struct {
	known map[string]glyph
	// em is the height of its letters, as a part of its size.
	em           float64
	unicode      cmap
	widths       []span[float64]
	defaultWidth float64
	// A simple font has an encoding, and a composite one has codes of its own.
	encoding *[256]string
	standard string
	codes    cmap
	codeSet  string
}

func (r *Reader) findFont(entry any) *font {
	ref, indirect := entry.(cos.Ref)
	shared := indirect || entry == nil
	if known := r.fonts[ref]; shared && known != nil {
		return known
	}
	f, dict := r.file, r.file.Dict(entry)
	f.Spend(1024)
	loaded := &font{known: map[string]glyph{}, em: 1, unicode: readCMap(f, dict["ToUnicode"])}
	if descendants := f.List(dict["DescendantFonts"]); len(descendants) > 0 {
		loaded.readComposite(f, dict, f.Dict(descendants[0]))
	} else {
		loaded.readSimple(f, dict)
	}
	if f.Hold(8 << 10); shared {
		r.fonts[ref] = loaded
	}
	return loaded
}

func (t *font) addWidth(f *cos.File, first, last int, width float64) {
	f.Hold(32)
	t.widths = append(t.widths, span[float64]{first, last, width})
}

func (t *font) readComposite(f *cos.File, dict, descendant cos.Dict) {
	t.codes, t.codeSet = readCMap(f, dict["Encoding"]), string(f.Name(dict["Encoding"]))
	if t.defaultWidth = 1; descendant["DW"] != nil {
		t.defaultWidth = f.Number(descendant["DW"]) / 1000
	}
	for entries := f.Array(descendant["W"]); len(entries) >= 2; entries = entries[2:] {
		first, list := f.Int(entries[0]), f.Array(entries[1])
		for i, width := range list {
			t.addWidth(f, first+i, first+i, f.Number(width)/1000)
		}
		if f.Spend(8); list == nil && len(entries) >= 3 {
			t.addWidth(f, first, f.Int(entries[1]), f.Number(entries[2])/1000)
			entries = entries[1:]
		}
	}
}

func (t *font) readSimple(f *cos.File, dict cos.Dict) {
	descriptor, name := f.Dict(dict["FontDescriptor"]), string(f.Name(dict["BaseFont"]))
	name = name[:min(len(name), 128)]
	scale, drawn := 0.001, f.Array(dict["FontMatrix"])
	if len(drawn) == 6 {
		scale = f.Number(drawn[0])
	}
	widths, widest := f.Array(dict["Widths"]), 0.0
	for i, width := range widths[:min(len(widths), 256)] {
		code := f.Int(dict["FirstChar"]) + i
		t.addWidth(f, code, code, f.Number(width)*scale)
		widest = max(widest, f.Number(width)*scale)
	}
	if t.defaultWidth = f.Number(descriptor["MissingWidth"]) * scale; len(widths) == 0 {
		t.standard = cmp.Or(name, "Helvetica")
	}
	if len(drawn) == 6 && widest > 0 { // a Type 3 font has units of its own
		t.em = widest
	}

	changes := f.Dict(dict["Encoding"])
	base := cmp.Or(f.Name(dict["Encoding"]), f.Name(changes["BaseEncoding"]))
	switch {
	case strings.Contains(name, "Symbol") && (base == "" || descriptor == nil):
		base = "Symbol"
	case base == "" && f.Name(dict["Subtype"]) == "TrueType":
		base = "WinAnsiEncoding"
	}
	t.encoding = baseEncoding(base)
	if program := f.Stream(descriptor["FontFile"]); program != nil && base == "" {
		t.readOwnEncoding(f, program)
	}
	code := 0
	for _, entry := range f.Array(changes["Differences"]) {
		f.Spend(8)
		if name := f.Name(entry); name != "" {
			t.nameGlyph(f, code, name)
			code++
		} else {
			code = f.Int(entry)
		}
	}
}

// nameGlyph leaves a code as it was if the name is made up, as those of bitmap fonts are.
func (t *font) nameGlyph(f *cos.File, code int, name cos.Name) {
	if code < 0 || code >= len(t.encoding) || len(name) > 64 {
		return
	}
	f.Spend(256)
	t.encoding[code] = cmp.Or(glyphText(string(name)), t.encoding[code])
}

// readOwnEncoding finds each "dup 12 /fi put" in the clear part of a Type 1 font.
func (t *font) readOwnEncoding(f *cos.File, program *cos.Stream) {
	var code, name any
	lexer := cos.NewLexer(io.LimitReader(f.Data(program), 16<<10))
	for token := lexer.Next(); token != cos.End && token != cos.Keyword("eexec"); token = lexer.Next() {
		if _, numbered := code.(float64); numbered && token == cos.Keyword("put") {
			t.nameGlyph(f, cos.Int(code), f.Name(name))
		}
		code, name = name, token
	}
}

func (t *font) codeLength(codes string) int {
	if t.encoding != nil {
		return 1
	}
	for _, space := range t.codes.spaces {
		if len(space[0]) <= len(codes) && codes[0] >= space[0][0] && codes[0] <= space[1][0] {
			return len(space[0])
		}
	}
	switch {
	case t.hasASCII() && codes[0] < 0x80:
		return 1
	case strings.Contains(t.codeSet, "UTF16") && codes[0]&0xfc == 0xd8:
		return min(4, len(codes))
	}
	return min(2, len(codes))
}

// hasASCII reports whether it uses one of the East Asian sets that extend ASCII.
func (t *font) hasASCII() bool {
	return t.codeSet != "" && !strings.HasPrefix(t.codeSet, "Identity") && !strings.HasPrefix(t.codeSet, "Uni")
}

func (t *font) glyph(f *cos.File, raw string) glyph {
	if g, ok := t.known[raw]; ok {
		return g
	}
	f.Spend((len(t.unicode.texts) + len(t.codes.glyphs) + len(t.widths)) / 16)
	code, g := cos.BigEndian(raw), glyph{width: t.defaultWidth}
	wide := strings.Contains(t.codeSet, "UCS2") || strings.Contains(t.codeSet, "UTF16")
	if found, ok := find(t.unicode.texts, code); ok {
		g.text = plain(fromUTF16(found.value, code-found.first))
	}
	switch {
	case g.text != "":
	case t.encoding != nil:
		g.text = plain(t.encoding[code])
	case wide:
		g.text = plain(fromUTF16(raw, 0))
	case t.hasASCII() && code < 0x80:
		g.text = plain(raw)
	}
	id := code
	if found, ok := find(t.codes.glyphs, code); ok {
		id = found.value + code - found.first
	}
	switch found, ok := find(t.widths, id); {
	case t.standard != "":
		g.width = standardWidth(t.standard, g.text)
	case wide || t.hasASCII(): // their glyphs' numbers are in tables that we do not carry
		if code < 0x100 {
			g.width = 0.5
		}
	case ok:
		g.width = found.value
	}
	f.Hold(96 + len(g.text))
	t.known[strings.Clone(raw)] = g
	return g
}

// span gives a value to a range of codes. Ranges are never multiplied out.
type span[T any] struct {
	first, last int
	value       T
}

func find[T any](spans []span[T], code int) (span[T], bool) {
	for _, s := range slices.Backward(spans) {
		if code >= s.first && code <= s.last {
			return s, true
		}
	}
	return span[T]{}, false
}

// cmap says how long codes are, and maps them to UTF-16 or to glyphs' numbers.
type cmap struct {
	spaces [][2]string
	texts  []span[string]
	glyphs []span[int]
}

func readCMap(f *cos.File, entry any) (m cmap) {
	stream := f.Stream(entry)
	if stream == nil {
		return m
	}
	var (
		section cos.Keyword
		row     cos.Array
	)
	lexer := cos.NewLexer(f.Data(stream))
	for token := lexer.Next(); token != cos.End; token = lexer.Next() {
		if word, ok := token.(cos.Keyword); ok {
			section, row = word, row[:0]
			continue
		}
		switch row = append(row, token); {
		case len(row) == 2 && section == "begincodespacerange":
			low, _ := row[0].(string)
			high, _ := row[1].(string)
			if len(low) == len(high) && low != "" && len(low) <= 4 && len(m.spaces) < 32 {
				m.spaces = append(m.spaces, [2]string{low, high})
			}
		case len(row) == 2 && (section == "beginbfchar" || section == "begincidchar"):
			m.add(f, codeOf(row[0]), codeOf(row[0]), row[1])
		case len(row) == 3 && (section == "beginbfrange" || section == "begincidrange"):
			m.add(f, codeOf(row[0]), codeOf(row[1]), row[2])
		case len(row) < 3:
			continue
		}
		row = row[:0]
	}
	return m
}

func codeOf(value any) int {
	raw, _ := value.(string)
	return cos.BigEndian(raw)
}

func (m *cmap) add(f *cos.File, first, last int, target any) {
	f.Hold(64)
	switch target := target.(type) {
	case string:
		f.Hold(len(target))
		m.texts = append(m.texts, span[string]{first, last, target})
	case float64:
		m.glyphs = append(m.glyphs, span[int]{first, last, cos.Int(target)})
	case cos.Array:
		for i, each := range target {
			m.add(f, first+i, first+i, each)
		}
	}
}
