// Package header says what a picture, sound or film is from its first bytes and
// its index, whatever the file is called. It decodes no pixel or sample, so the
// sizes that a file claims cost no memory.
package header

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// The values of [Info.Kind].
const (
	Image   = "image"
	Audio   = "audio"
	Video   = "video"
	Text    = "text"
	Unknown = "unknown"
)

const (
	// budget bounds what is read of one file. A small read counts as a page.
	budget, page = 64 << 20, 4 << 10
	window       = 64 << 10
)

// Info is what a file's headers say. What they do not say is zero.
type Info struct {
	Kind   string `json:"kind"`
	Format string `json:"format,omitempty"`
	// Width and Height are as stored, before any Orientation is applied.
	Width  int `json:"width,omitempty"`
	Height int `json:"height,omitempty"`
	// Orientation is Exif's, 1 to 8. From 5 on, the picture is shown on its side.
	Orientation int     `json:"orientation,omitempty"`
	Seconds     float64 `json:"duration_seconds,omitempty"`
	SampleRate  int     `json:"sample_rate,omitempty"`
	Channels    int     `json:"channels,omitempty"`
	// Truncated is a file that ends before its headers say it should.
	Truncated bool `json:"truncated,omitempty"`
}

// Read describes a file. It fails on one that starts as a known format and has no
// whole header.
func Read(source io.ReaderAt, size int64) (Info, error) {
	f := &file{source: source, size: size}
	whole := f.identify()
	switch {
	case f.err != nil:
		return Info{}, f.err
	case !whole || min(f.Width, f.Height, f.SampleRate, f.Channels) < 0:
		return Info{}, fmt.Errorf("its %s header is damaged or cut short", f.Format)
	}
	if f.Seconds = math.Round(f.Seconds*1000) / 1000; !(f.Seconds > 0 && f.Seconds < 1e9) {
		f.Seconds = 0
	}
	return f.Info, nil
}

type file struct {
	Info
	source      io.ReaderAt
	size, spent int64
	err         error
}

func (f *file) identify() (whole bool) {
	start := f.at(0, 32)
	read := func(kind, format string, rest func() bool) bool {
		f.Kind, f.Format = kind, format
		return rest()
	}
	switch {
	case start.has(0, "\x89PNG\r\n\x1a\n"):
		return read(Image, "png", f.png)
	case start.has(0, "\xff\xd8\xff"):
		return read(Image, "jpeg", f.jpeg)
	case start.has(0, "GIF87a"), start.has(0, "GIF89a"):
		return read(Image, "gif", f.gif)
	case start.has(0, "RIFF") && start.has(8, "WEBP"):
		return read(Image, "webp", f.webp)
	case start.has(0, "BM") && start.le(14, 4) >= 12 && start.le(14, 4) <= 124:
		return read(Image, "bmp", f.bmp)
	case start.has(0, "RIFF") && start.has(8, "WAVE"):
		return read(Audio, "wav", f.wav)
	case start.has(0, "RIFF") && start.has(8, "AVI "):
		return read(Video, "avi", f.avi)
	case start.has(0, "OggS\x00"):
		return read(Audio, "ogg", f.ogg)
	case start.has(4, "ftyp") && start.has(0, "\x00"):
		return read(Video, "mp4", f.mp4)
	case start.has(0, "\x1a\x45\xdf\xa3"):
		return read(Video, "matroska", f.matroska)
	}
	sound := f.afterID3()
	if f.at(sound, 5).has(0, "fLaC") && f.at(sound, 5).be(4, 1)&0x7f == 0 {
		return read(Audio, "flac", func() bool { return f.flac(sound + 8) })
	}
	if f.mp3(sound) {
		return true
	}
	text := plaintext.Clean(f.at(0, window))
	if f.Kind = Unknown; len(text) > 0 && !bytes.ContainsFunc(text, isBinary) {
		f.Kind = Text
		f.svg(text)
	}
	return true
}

// isBinary lets through tabs, line ends and the escapes of a coloured log.
func isBinary(r rune) bool { return r < '\a' || r > '\r' && r < 0x1a }

// at returns up to length bytes: fewer at the file's end, and none once the budget is spent.
func (f *file) at(offset, length int64) span {
	length = min(length, f.size-offset)
	if offset < 0 || length <= 0 || f.exhausted() {
		return nil
	}
	f.spent += max(length, page)
	data := make([]byte, length)
	n, err := f.source.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return data[:n]
}

func (f *file) exhausted() bool { return f.spent > budget }

// A span is some of a file's bytes. Numbers past its end read as zero.
type span []byte

func (s span) has(offset int, text string) bool {
	return offset+len(text) <= len(s) && string(s[offset:offset+len(text)]) == text
}

func (s span) be(offset, width int) int64 {
	var word [8]byte
	if offset >= 0 && width <= 8 && offset <= len(s)-width {
		copy(word[8-width:], s[offset:])
	}
	return int64(binary.BigEndian.Uint64(word[:]))
}

func (s span) le(offset, width int) int64 {
	var word [8]byte
	if offset >= 0 && offset <= len(s)-width {
		copy(word[:width], s[offset:])
	}
	return int64(binary.LittleEndian.Uint64(word[:]))
}

// count is a number from a file as an int. One that would not fit on every host is -1,
// which [Read] takes for damage.
func count(number int64) int {
	if number < 0 || number > math.MaxInt32 {
		return -1
	}
	return int(number)
}

// sized records a picture's size, and reports whether it can be one.
func (f *file) sized(width, height int64) bool {
	f.Width, f.Height = count(width), count(height)
	return min(f.Width, f.Height) > 0
}
