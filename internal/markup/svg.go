package markup

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	svgSpace   = "http://www.w3.org/2000/svg"
	svgDoctype = `DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "http://www.w3.org/Graphics/SVG/1.1/DTD/svg11.dtd"`
	maxDepth   = 200
)

// CheckSVG returns an error unless text is one well-formed SVG document in UTF-8
// that runs nothing and refers to nothing outside itself. What it accepts also
// passes [CheckHTML], and so can be put inside a page.
func CheckSVG(text string) error {
	if err := CheckHTML(text); err != nil {
		return err
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(string, io.Reader) (io.Reader, error) { return nil, errors.New("only UTF-8 is taken") }
	drawing := drawing{spaces: map[string]bool{"": true, "xmlns": true, "http://www.w3.org/XML/1998/namespace": true}}
	for {
		at := int(decoder.InputOffset())
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && drawing.begun:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it has no <svg> element")
		case err != nil:
			return fmt.Errorf("it is not well-formed: %w", err)
		}
		if found := drawing.take(token, at == 0); found != "" {
			return fault(text, at, found)
		}
	}
}

// drawing is what is known of a document so far.
type drawing struct {
	begun  bool
	depth  int
	spaces map[string]bool // the namespaces declared
	// sheet gathers the open <style>, which comments and CDATA can split.
	sheet *strings.Builder
}

// take says what is wrong with the next token, or "".
func (d *drawing) take(token xml.Token, first bool) string {
	switch token := token.(type) {
	case xml.StartElement:
		return cmp.Or(d.open(token.Name), d.attributes(token))
	case xml.EndElement:
		d.depth--
		if sheet := d.sheet; sheet != nil {
			d.sheet = nil
			return outsideStyle(squeeze(sheet.String()))
		}
	case xml.CharData:
		if d.sheet != nil {
			d.sheet.Write(token)
		} else if d.depth == 0 && strings.Trim(string(token), " \t\r\n") != "" {
			return "text outside the <svg> element"
		}
	case xml.ProcInst:
		if token.Target != "xml" || !first {
			return "the instruction " + names.Quote("<?"+token.Target)
		}
	case xml.Directive:
		if d.begun || strings.Join(strings.Fields(string(token)), " ") != svgDoctype {
			return "a DOCTYPE or entity of its own"
		}
	}
	return ""
}

func (d *drawing) open(name xml.Name) string {
	root := !d.begun
	d.begun = true
	switch d.depth++; {
	case root && name.Local != "svg", !root && d.depth == 1:
		return names.Quote(name.Local) + " outside the <svg> element"
	case name.Space != svgSpace:
		return names.Quote(name.Local) + ` without xmlns="` + svgSpace + `"`
	case strings.EqualFold(name.Local, "foreignObject"):
		return "the element <foreignObject>"
	case d.depth > maxDepth:
		return fmt.Sprintf("elements nested more than %d deep", maxDepth)
	case d.sheet != nil:
		return "an element inside <style>"
	case strings.EqualFold(name.Local, "style"):
		d.sheet = &strings.Builder{}
	}
	return ""
}

func (d *drawing) attributes(element xml.StartElement) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Space == "xmlns" {
			d.spaces[attribute.Value] = true
		}
	}
	tag, seen := html.Token{Data: strings.ToLower(element.Name.Local)}, map[xml.Name]bool{}
	for _, attribute := range element.Attr {
		name, value := strings.ToLower(attribute.Name.Local), squeeze(attribute.Value)
		switch {
		case seen[attribute.Name]:
			return "the attribute " + names.Quote(name) + " twice"
		case !d.spaces[attribute.Name.Space]:
			return "the prefix " + names.Quote(attribute.Name.Space) + ", which no xmlns declares"
		case (name == "href" || name == "src") && !isInside(value):
			return "a reference to " + names.Quote(attribute.Value)
		case !isProse(name) && outsideStyle(value) != "":
			return outsideStyle(value)
		}
		seen[attribute.Name] = true
		tag.Attr = append(tag.Attr, html.Attribute{Key: name, Val: value})
	}
	// XML has prefixes and line ends that HTML reads otherwise.
	return activeTag(tag)
}

func isInside(url string) bool { return strings.HasPrefix(url, "#") || isMedia(url) }

// outsideStyle says how squeezed CSS could load something, or "".
func outsideStyle(css string) string {
	// An escape can spell any of the others.
	for _, word := range []string{`\`, "@import", "image-set(", "image(", "src("} {
		if strings.Contains(css, word) {
			return "a style with " + word
		}
	}
	for _, rest := range strings.Split(css, "url(")[1:] {
		if url, _, _ := strings.Cut(strings.TrimLeft(rest, `"'`), ")"); !isInside(url) {
			return "a reference to " + names.Quote(strings.TrimRight(url, `"'`))
		}
	}
	return ""
}
