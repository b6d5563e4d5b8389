package svd

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

// A file's size counts after unpacking.
const (
	maxFile, maxToken     = 64 << 20, 1 << 20
	maxElements, maxDepth = 500_000, 32
	maxText               = 400 // characters that are kept of a description
)

const vendorsFile = "use the chip vendor's CMSIS-SVD file, plain or gzipped"

// Read reads a CMSIS-SVD file, plain or gzipped, of up to 64 MiB unpacked.
func Read(file io.Reader) (*Device, error) {
	root, err := parse(file)
	if known, ok := errors.AsType[*boards.Error](err); ok {
		return nil, known
	}
	switch {
	case err != nil:
		return nil, fault(vendorsFile, "it is damaged: %v", err)
	case !slices.ContainsFunc(root.children, func(e *element) bool { return e.kind == kindPeripheral }):
		return nil, fault(vendorsFile, "it describes no peripheral")
	}
	if unit, ok := root.get("addressUnitBits"); ok {
		if bits, _ := parseNumber(unit); bits != 8 {
			return nil, fault(vendorsFile, "its addresses do not count bytes")
		}
	}
	for _, child := range root.children {
		if endian, _ := child.get("endian"); strings.EqualFold(endian, "big") {
			return nil, fault(vendorsFile, "it describes a big-endian chip")
		}
	}
	return &Device{root}, nil
}

// parser keeps only the elements and properties that reading a register needs.
type parser struct {
	root     *element
	open     []openTag
	elements int
	content  []byte
}

type openTag struct {
	name string
	// within is the element that the tag is or lies in, and nil in one that is passed over.
	within   *element
	property string
}

func parse(file io.Reader) (*element, error) {
	input, err := openText(file)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(input)
	decoder.Strict = false // descriptions have bare ampersands
	decoder.CharsetReader = func(string, io.Reader) (io.Reader, error) { return input, nil }
	var p parser
	for p.root == nil || len(p.open) > 0 {
		token, err := decoder.RawToken()
		line, _ := decoder.InputPos()
		input.token = 0
		switch token := token.(type) {
		case xml.StartElement:
			err = p.start(token, line)
		case xml.EndElement:
			err = p.end(token.Name.Local, line)
		case xml.CharData:
			if len(p.content) < maxToken {
				p.content = append(p.content, token...)
			}
		}
		switch {
		case errors.Is(err, io.EOF) && p.root == nil:
			return nil, fault(vendorsFile, "it is empty, or not XML")
		case errors.Is(err, io.EOF):
			return nil, fault("copy the file again", "it is cut short at line %d", line)
		case err != nil:
			return nil, err
		}
	}
	_, err = io.Copy(io.Discard, input) // gzip's checksum comes last
	return p.root, err
}

func (p *parser) start(tag xml.StartElement, line int) error {
	next := openTag{name: tag.Name.Local}
	var outer openTag
	if len(p.open) > 0 {
		outer = p.open[len(p.open)-1]
	}
	switch {
	case len(p.open) == maxDepth:
		return fault(vendorsFile, "line %d is nested more than %d deep", line, maxDepth)
	case p.root == nil && !strings.EqualFold(next.name, "device"):
		return fault(vendorsFile, "it starts with %s, and not with <device>", names.Quote("<"+next.name+">"))
	case p.root == nil:
		p.root = &element{kind: kindDevice}
		next.within = p.root
	case outer.within == nil || outer.property != "":
	case slices.Contains([]string{"peripherals", "registers", "fields"}, strings.ToLower(next.name)):
		next.within = outer.within
	default:
		if next.property = propertyNamed(next.name); next.property != "" {
			next.within, p.content = outer.within, p.content[:0]
		} else if kind, ok := outer.within.kind.childNamed(next.name); ok {
			next.within = outer.within.add(kind)
			next.within.line = line
			p.elements++
			for _, attribute := range tag.Attr {
				if strings.EqualFold(attribute.Name.Local, "derivedFrom") {
					next.within.set("derivedFrom", strings.TrimSpace(attribute.Value))
				}
			}
		}
	}
	if p.elements > maxElements {
		return fault(vendorsFile, "it has more than %d registers, fields and values", maxElements)
	}
	p.open = append(p.open, next)
	return nil
}

func (p *parser) end(name string, line int) error {
	if len(p.open) == 0 || !strings.EqualFold(p.open[len(p.open)-1].name, name) {
		return fault(vendorsFile, "line %d closes %s, which is not open", line, names.Quote(name))
	}
	tag := p.open[len(p.open)-1]
	p.open = p.open[:len(p.open)-1]
	if tag.property == "" {
		return nil
	}
	value := strings.Join(strings.Fields(string(p.content)), " ")
	if len(value) > maxText && tag.property != "dimIndex" {
		if letters := []rune(value); len(letters) > maxText {
			value = string(letters[:maxText]) + "…"
		}
	}
	tag.within.set(tag.property, value)
	return nil
}
