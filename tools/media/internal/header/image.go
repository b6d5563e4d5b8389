package header

import (
	"bytes"
	"encoding/xml"
	"io"
	"math"
	"strconv"
	"strings"
)

func (f *file) png() bool {
	for offset := int64(8); ; {
		chunk := f.at(offset, 12)
		if len(chunk) < 12 || chunk.has(4, "IEND") {
			f.Truncated = len(chunk) < 12 && !f.exhausted()
			break
		}
		offset += 12 + chunk.be(0, 4)
	}
	f.spent = 0 // a long file's size is still worth having
	first := f.at(12, 12)
	return first.has(0, "IHDR") && f.sized(first.be(4, 4), first.be(8, 4))
}

func (f *file) jpeg() bool {
	for offset := int64(2); ; {
		segment := f.at(offset, 10)
		switch marker := segment.be(1, 1); {
		case !segment.has(0, "\xff"), marker == 0xda, marker == 0xd9:
			return false
		case marker == 0xff: // padding
			offset++
			continue
		case marker == 0xe1 && segment.has(4, "Exif\x00"):
			f.exif(f.at(offset+10, segment.be(2, 2)-8))
		case marker&0xf0 == 0xc0 && marker != 0xc4 && marker != 0xc8 && marker != 0xcc: // a frame starts
			f.Truncated = f.lacks("\xff\xd9", offset)
			return f.sized(segment.be(7, 2), segment.be(5, 2))
		}
		offset += 2 + segment.be(2, 2)
	}
}

// lacks searches backwards for an end mark, which phones follow with data of their own.
func (f *file) lacks(mark string, from int64) bool {
	for end := f.size; end > from; end -= window {
		start := max(from, end-window)
		if bytes.Contains(f.at(start, end-start+1), []byte(mark)) || f.exhausted() {
			return false
		}
	}
	return true
}

func (f *file) exif(tiff span) {
	const orientationTag = 0x112
	number := tiff.be
	if tiff.has(0, "II") {
		number = tiff.le
	}
	directory := int(min(number(4, 4), window))
	for i := range int(number(directory, 2)) {
		entry := directory + 2 + 12*i
		if value := number(entry+8, 2); number(entry, 2) == orientationTag && value <= 8 {
			f.Orientation = int(value)
		}
	}
}

func (f *file) gif() bool {
	start := f.at(0, 10)
	f.Truncated = !bytes.Contains(f.at(max(10, f.size-16), 16), []byte("\x00;"))
	return f.sized(start.le(6, 2), start.le(8, 2))
}

func (f *file) webp() bool {
	start := f.at(0, 30)
	f.Truncated = start.le(4, 4)+8 > f.size
	switch {
	case start.has(12, "VP8 ") && start.has(23, "\x9d\x01\x2a"):
		return f.sized(start.le(26, 2)&0x3fff, start.le(28, 2)&0x3fff)
	case start.has(12, "VP8L") && start.has(20, "\x2f") && len(start) >= 25:
		return f.sized(start.le(21, 4)&0x3fff+1, start.le(21, 4)>>14&0x3fff+1)
	}
	return start.has(12, "VP8X") && len(start) == 30 && f.sized(start.le(24, 3)+1, start.le(27, 3)+1)
}

func (f *file) bmp() bool {
	start := f.at(0, 26)
	f.Truncated = start.le(2, 4) > f.size
	if start.le(14, 4) == 12 { // OS/2's
		return f.sized(start.le(18, 2), start.le(20, 2))
	}
	height := int64(int32(start.le(22, 4))) // negative when the top row comes first
	return f.sized(start.le(18, 4), max(height, -height))
}

// svg makes an image of a text whose root is <svg>. Such an image need have no size.
func (f *file) svg(text []byte) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		token, err := decoder.RawToken()
		if prose, ok := token.(xml.CharData); err != nil || ok && len(bytes.TrimSpace(prose)) > 0 {
			return
		}
		if root, ok := token.(xml.StartElement); ok {
			if root.Name.Local == "svg" {
				f.Kind, f.Format = Image, "svg"
				f.svgSize(root.Attr)
			}
			return
		}
	}
}

func (f *file) svgSize(attributes []xml.Attr) {
	var width, height, boxWidth, boxHeight float64
	for _, attribute := range attributes {
		switch attribute.Name.Local {
		case "width":
			width = pixels(attribute.Value)
		case "height":
			height = pixels(attribute.Value)
		case "viewBox":
			if box := strings.Fields(strings.ReplaceAll(attribute.Value, ",", " ")); len(box) == 4 {
				boxWidth, boxHeight = pixels(box[2]), pixels(box[3])
			}
		}
	}
	switch {
	case boxWidth == 0 || boxHeight == 0:
	case width == 0 && height == 0:
		width, height = boxWidth, boxHeight
	case width == 0:
		width = height * boxWidth / boxHeight
	case height == 0:
		height = width * boxHeight / boxWidth
	}
	if max(width, height) < math.MaxInt32 {
		f.Width, f.Height = int(math.Round(width)), int(math.Round(height))
	}
}

// pixels converts a CSS length. One that depends on the page, such as 100%, is 0.
func pixels(length string) float64 {
	length = strings.ToLower(strings.TrimSpace(length))
	digits := strings.TrimRight(length, "cimnptx")
	scale := map[string]float64{"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "pt": 96.0 / 72, "pc": 16}[length[len(digits):]]
	if value, err := strconv.ParseFloat(digits, 64); err == nil && value > 0 && value < math.MaxInt32 {
		return value * scale
	}
	return 0
}
