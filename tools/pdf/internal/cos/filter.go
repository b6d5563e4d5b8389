package cos

import (
	"bufio"
	"bytes"
	"compress/lzw"
	"compress/zlib"
	"encoding/ascii85"
	"io"

	earlylzw "golang.org/x/image/tiff/lzw"
)

// maxRow bounds a predictor's row.
const maxRow = 64 << 10

// Data returns a stream's decrypted and unpacked data, as it is read. It ends
// early, and sets [File.Damaged], at a fault or a filter that only images use.
func (f *File) Data(stream *Stream) io.Reader {
	f.Spend(4096) // setting up a decoder is work too
	length := 0
	if stream != nil {
		length = f.length(stream)
	}
	if length == 0 {
		f.Damaged = f.Damaged || stream == nil
		return bytes.NewReader(nil)
	}
	data := f.section(stream.start, length)
	filters, parameters := f.List(stream.Dict["Filter"]), f.List(stream.Dict["DecodeParms"])
	if len(filters) > maxFilters {
		Exceed("one of its streams is packed more than %d times", maxFilters)
	}
	if f.crypt != nil && stream.Dict["Type"] != Name("XRef") {
		data = f.crypt.decrypt(stream, data)
	}
	for i, filter := range filters {
		var options Dict
		if i < len(parameters) {
			options = f.Dict(parameters[i])
		}
		if data = f.decode(f.Name(filter), options, data); data == nil {
			f.Damaged = true
			return bytes.NewReader(nil)
		}
		data = metered{f, data}
	}
	return data
}

// length believes the dictionary only if the stream does end there.
func (f *File) length(stream *Stream) int {
	length := f.Int(stream.Dict["Length"])
	if length >= 0 && length < f.size-stream.start && bytes.Contains(f.bytesAt(stream.start+length, 16), []byte("endstream")) {
		return length
	}
	length = -1
	f.scan(stream.start, "endstream", func(offset int) bool {
		length = offset - stream.start
		return false
	})
	if length < 0 {
		f.Damaged = true
		return f.size - stream.start
	}
	return length
}

func (f *File) decode(filter Name, options Dict, data io.Reader) io.Reader {
	switch filter {
	case "FlateDecode", "Fl":
		if inflated, err := zlib.NewReader(data); err == nil {
			return f.predict(options, inflated)
		}
	case "LZWDecode", "LZW":
		if f.Resolve(options["EarlyChange"]) == 0.0 {
			return f.predict(options, lzw.NewReader(data, lzw.MSB, 8))
		}
		return f.predict(options, earlylzw.NewReader(data, earlylzw.MSB, 8))
	case "ASCII85Decode", "A85":
		lexer := NewLexer(data)
		return ascii85.NewDecoder(bytewise(func() int {
			if lexer.peek() == '~' {
				return -1
			}
			return lexer.take()
		}))
	case "ASCIIHexDecode", "AHx":
		return bytewise(NewLexer(data).hexByte)
	case "RunLengthDecode", "RL":
		return runLengths(NewLexer(data))
	case "Crypt":
		return data
	}
	return nil
}

// bytewise reads from a function that returns a byte, or -1 from the end on.
type bytewise func() int

func (next bytewise) Read(buffer []byte) (int, error) {
	for i := range buffer {
		c := next()
		if c < 0 {
			return i, io.EOF
		}
		buffer[i] = byte(c)
	}
	return len(buffer), nil
}

// blockwise reads from a function that returns some bytes, or none at the end.
func blockwise(next func() []byte) io.Reader {
	var block []byte
	return bytewise(func() int {
		if len(block) == 0 {
			if block = next(); len(block) == 0 {
				return -1
			}
		}
		c := block[0]
		block = block[1:]
		return int(c)
	})
}

func runLengths(input *Lexer) io.Reader {
	var left, repeated int
	return bytewise(func() int {
		if left == 0 {
			if count := input.peek(); count < 0 || count == 128 {
				return -1
			}
			if left, repeated = input.take()+1, -1; left > 128 {
				left, repeated = 258-left, input.take()
			}
		}
		if left--; repeated >= 0 {
			return repeated
		}
		return input.take()
	})
}

// predict undoes PNG's predictors, and TIFF's for whole bytes.
func (f *File) predict(options Dict, data io.Reader) io.Reader {
	option := func(key Name, standard int) int64 {
		if options[key] == nil {
			return int64(standard)
		}
		return int64(min(max(f.Int(options[key]), 1), maxRow))
	}
	predictor, bits := option("Predictor", 1), option("Colors", 1)*option("BitsPerComponent", 8)
	width := (bits*option("Columns", 1) + 7) / 8
	if predictor == 1 {
		return data
	}
	if width > maxRow {
		return nil
	}
	input, pixel := bufio.NewReader(metered{f, data}), int(bits+7)/8
	// Each row has a pixel of zeros to its left.
	row, above := make([]byte, pixel+int(width)), make([]byte, pixel+int(width))
	return blockwise(func() []byte {
		row, above = above, row
		kind := byte(1)
		if predictor >= 10 {
			kind, _ = input.ReadByte()
		}
		n, _ := io.ReadFull(input, row[pixel:])
		for i := pixel; i < pixel+n; i++ {
			row[i] += byte(prediction(kind, int(row[i-pixel]), int(above[i]), int(above[i-pixel])))
		}
		return row[pixel : pixel+n]
	})
}

func prediction(kind byte, left, up, corner int) int {
	switch kind {
	case 1:
		return left
	case 2:
		return up
	case 3:
		return (left + up) / 2
	case 4:
		distance := func(value int) int { return max(left+up-corner-value, value-left-up+corner) }
		nearest := left
		for _, other := range [...]int{up, corner} {
			if distance(other) < distance(nearest) {
				nearest = other
			}
		}
		return nearest
	}
	return 0
}
