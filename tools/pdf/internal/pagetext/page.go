// Package pagetext turns a PDF's pages into text, as clause 9 of ISO 32000
// describes. Text comes in the order in which it is drawn, which for typeset
// documents is column by column and, in a table, row by row.
package pagetext

import (
	"context"
	"io"
	"math"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
)

const (
	// MaxText bounds one page's text, in bytes.
	MaxText = 128 << 10
	// maxWork bounds what one page may unpack to, with its forms and fonts.
	maxWork   = 32 << 20
	maxForms  = 16
	maxStates = 128
)

// Page is what one page says.
type Page struct {
	Text string
	// Pictures is true if it draws any, and Covered if they take up most of it.
	Pictures, Covered bool
	// Damaged is true if some of it was missing or corrupt.
	Damaged bool
	// Unmapped counts the glyphs whose fonts do not say which characters they are.
	Unmapped int
	// Work is how many bytes were read and unpacked for it.
	Work int64
}

// Reader reads the pages of one file, and keeps fonts from one to the next.
type Reader struct {
	file  *cos.File
	fonts map[cos.Ref]*font
}

// New returns a reader of file.
func New(file *cos.File) *Reader { return &Reader{file, map[cos.Ref]*font{}} }

// Page reads a page. The first is 1.
func (r *Reader) Page(ctx context.Context, number int) (Page, error) {
	f := r.file
	if f.Release() {
		clear(r.fonts)
	}
	p := &painter{Reader: r, textless: map[*cos.Stream]bool{}, state: initial()}
	work, err := f.Guard(ctx, maxWork, func() {
		page := f.Dict(f.Pages[number-1])
		resources := f.Dict(f.Inherited(page, "Resources"))
		p.run(&contents{file: f, streams: f.List(page["Contents"])}, resources)
		p.Damaged = f.Damaged || page == nil || page["Contents"] != nil && f.Resolve(page["Contents"]) == nil
		if box := f.Array(f.Inherited(page, "MediaBox")); len(box) == 4 {
			p.Covered = 2*p.pictured > math.Abs((f.Number(box[2])-f.Number(box[0]))*(f.Number(box[3])-f.Number(box[1])))
		}
		for _, annotation := range f.Array(page["Annots"]) {
			dict := f.Dict(annotation)
			if kind := f.Name(dict["Subtype"]); kind == "Widget" || kind == "FreeText" {
				p.state, p.out.line = initial(), nil
				p.draw(f.Stream(f.Dict(dict["AP"])["N"]), resources)
			}
		}
	})
	p.Text, p.Work = string(p.out.text), work
	return p.Page, err
}

// contents joins a page's streams, and opens each only when it is reached.
type contents struct {
	file    *cos.File
	streams cos.Array
	current io.Reader
}

func (c *contents) Read(buffer []byte) (int, error) {
	if c.current == nil {
		if len(c.streams) == 0 {
			return 0, io.EOF
		}
		c.current, c.streams = io.MultiReader(c.file.Data(c.file.Stream(c.streams[0])), strings.NewReader("\n")), c.streams[1:]
	}
	n, err := c.current.Read(buffer)
	if err != nil {
		c.current = nil
	}
	return n, nil
}

type matrix [6]float64

func identity() matrix { return matrix{1, 0, 0, 1, 0, 0} }

// then is the transformation m followed by n.
func (m matrix) then(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func (m matrix) moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y}.then(m) }

// state is the part of the graphics state that places text.
type state struct {
	transform, pen, lineStart                   matrix
	font                                        *font
	size, letterGap, wordGap, stretch, lineStep float64
}

func initial() state {
	return state{transform: identity(), pen: identity(), lineStart: identity(), size: 1, stretch: 1}
}

// painter runs one page's content.
type painter struct {
	*Reader
	Page
	state
	out    layout
	depth  int
	glyphs int
	// pictured is the area of the pictures so far.
	pictured float64
	// textless has the forms that are being drawn, or drew no text.
	textless map[*cos.Stream]bool
	// actual replaces the glyphs of the marked content at depth actualDepth, if that is not 0.
	actual             string
	marks, actualDepth int
}

// operands are the last few values before an operator, the last one first.
type operands [6]any

func (o *operands) number(i int) float64 {
	number, _ := o[i].(float64)
	return number
}

func (o *operands) matrix() matrix {
	return matrix{o.number(5), o.number(4), o.number(3), o.number(2), o.number(1), o.number(0)}
}

func (p *painter) run(content io.Reader, resources cos.Dict) {
	var (
		args  operands
		saved []state
		fonts = map[cos.Name]*font{}
	)
	f, lexer := p.file, cos.NewLexer(content)
	for token := lexer.Next(); token != cos.End; token = lexer.Next() {
		operator, ok := token.(cos.Keyword)
		if !ok {
			copy(args[1:], args[:])
			args[0] = token
			continue
		}
		switch operator {
		case "q":
			saved = append(saved[max(len(saved)-maxStates, 0):], p.state)
		case "Q":
			if last := len(saved) - 1; last >= 0 {
				p.state, saved = saved[last], saved[:last]
			}
		case "cm":
			p.transform = args.matrix().then(p.transform)
		case "Tf":
			name := f.Name(args[1])
			if p.font, p.size = fonts[name], args.number(0); p.font == nil {
				f.Hold(len(name) + 32)
				p.font = p.findFont(f.Dict(resources["Font"])[name])
				fonts[name] = p.font
			}
		case "Do":
			object := f.Stream(f.Dict(resources["XObject"])[f.Name(args[0])])
			args = operands{}
			p.draw(object, resources)
		case "ID":
			p.notePicture()
			lexer.SkipImage()
		case "BMC", "BDC":
			p.marks++
			if actual, ok := f.Dict(args[0])["ActualText"].(string); ok && p.actualDepth == 0 {
				p.actual, p.actualDepth = plain(textString(actual)), p.marks
			}
		case "EMC":
			if p.marks--; p.marks < p.actualDepth {
				p.actualDepth = 0
			}
		default:
			p.textOperator(operator, &args)
		}
		args = operands{}
	}
}

func (p *painter) textOperator(operator cos.Keyword, args *operands) {
	switch operator {
	case "BT":
		p.pen, p.lineStart = identity(), identity()
	case "Tm":
		p.pen, p.lineStart = args.matrix(), args.matrix()
	case "Tc":
		p.letterGap = args.number(0)
	case "Tw":
		p.wordGap = args.number(0)
	case "Tz":
		p.stretch = args.number(0) / 100
	case "TL":
		p.lineStep = args.number(0)
	case "TD":
		p.lineStep = -args.number(0)
		fallthrough
	case "Td":
		p.newLine(args.number(1), args.number(0))
	case `"`:
		p.wordGap, p.letterGap = args.number(2), args.number(1)
		fallthrough
	case "'", "T*":
		p.newLine(0, -p.lineStep)
		fallthrough
	case "Tj", "TJ":
		for _, item := range p.file.List(args[0]) {
			if text, ok := item.(string); ok {
				p.show(text)
			} else if back, ok := item.(float64); ok {
				p.advance(-back / 1000 * p.size)
			}
		}
	}
}

func (p *painter) newLine(x, y float64) {
	p.lineStart = p.lineStart.moved(x, y)
	p.pen = p.lineStart
}

func (p *painter) advance(distance float64) { p.pen = p.pen.moved(distance*p.stretch, 0) }

func (p *painter) show(codes string) {
	if p.font == nil {
		p.font = p.findFont(nil)
	}
	p.file.Spend(16 * len(codes))
	for codes != "" {
		length := p.font.codeLength(codes)
		g := p.font.glyph(p.file, codes[:length])
		if p.actualDepth > 0 {
			g.text, p.actual = p.actual, ""
		} else if g.text == "" {
			p.Unmapped++
		}
		p.glyphs++
		p.out.add(g.text, g.width, p.font.em, matrix{p.size * p.stretch, 0, 0, p.size, 0, 0}.then(p.pen).then(p.transform))
		distance := g.width*p.size + p.letterGap
		if codes[:length] == " " {
			distance += p.wordGap
		}
		p.advance(distance)
		codes = codes[length:]
	}
}

// notePicture counts one, which fills the unit square.
func (p *painter) notePicture() {
	p.Pictures = true
	p.pictured += math.Abs(p.transform[0]*p.transform[3] - p.transform[1]*p.transform[2])
}

// draw runs a form, or notes an image.
func (p *painter) draw(object *cos.Stream, resources cos.Dict) {
	f := p.file
	if object == nil || p.textless[object] {
		return
	}
	if f.Name(object.Dict["Subtype"]) == "Image" {
		p.notePicture()
		return
	}
	if p.depth++; p.depth > maxForms {
		cos.Exceed("its forms are nested more than %d deep", maxForms)
	}
	outer, glyphs := p.state, p.glyphs
	if entries := f.Array(object.Dict["Matrix"]); len(entries) == 6 {
		var m matrix
		for i, entry := range entries {
			m[i] = f.Number(entry)
		}
		p.transform = m.then(p.transform)
	}
	if own := f.Dict(object.Dict["Resources"]); own != nil {
		resources = own
	}
	p.textless[object] = true
	p.run(f.Data(object), resources)
	p.textless[object], p.state = p.glyphs == glyphs, outer
	p.depth--
}
