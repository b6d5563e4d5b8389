// Package transfer sends firmware to a device over a link that is slow, metered
// and apt to drop. [Prepare] works on a file once, and [Firmware.Send] stages it on
// one device, for hardware_flash or hardware_test to name. A [Receiver] is the
// device's end. docs/transfer.md has the formats.
package transfer

import (
	"bytes"
	"errors"
	"sync"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options say how a file is prepared. The zero value works.
type Options struct {
	// SHA256 is the hash that the file must have, if any.
	SHA256 string
	// Debug sends an ELF file whole, so that the device can read variables by name.
	Debug bool
	// Cache is a folder for what was sent before. With it, a device that holds one
	// of those gets only the differences.
	Cache string
}

// Firmware is a prepared file. It can be sent to many devices at once.
type Firmware struct {
	// file is what the device is to hold, and hash its SHA-256.
	file []byte
	hash string
	// image is what a board's history probably keeps of it.
	image        boards.Image
	isRaw, isELF bool
	cache        folder

	mu sync.Mutex
	// streams are by base, with "" for none.
	streams    map[string]*stream
	remembered map[string]bool
}

// stream is the file, or a patch that makes it of a base, deflated.
type stream struct {
	id, base string
	data     []byte
}

// Prepare reduces a firmware file to what a device needs of it.
func Prepare(file []byte, options Options) (*Firmware, error) {
	if sum := hashOf(file); options.SHA256 != "" && sum != tidyHash(options.SHA256) {
		return nil, tools.Errorf(wrongHash, "the file's sha256 is %s, and not the one given", sum).
			WithHint(`copy the file again, or correct "sha256"`)
	}
	reduced, loadable, err := boards.Reduce(file)
	if err != nil {
		return nil, imageFault(err)
	}
	f := &Firmware{
		file: reduced, image: likelyImage(reduced, loadable), isRaw: bytes.Equal(reduced, file),
		cache: folder{path: options.Cache}, streams: map[string]*stream{}, remembered: map[string]bool{},
	}
	if options.Debug && len(loadable.Segments) > 0 && bytes.HasPrefix(file, []byte("\x7fELF")) {
		f.file, f.isELF = file, true
	}
	f.hash = hashOf(f.file)
	return f, nil
}

func imageFault(err error) error {
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return tools.Errorf(badImage, "%s", fault.Cause).WithHint("%s", fault.Fix)
	}
	return err
}

// likelyImage guesses what a board will make of a file, by the built-in boards that
// it suits. A wrong guess costs only bytes.
func likelyImage(reduced []byte, loadable boards.Image) boards.Image {
	likely, suited := loadable, false
	for _, board := range boards.Builtin().Boards() {
		loaded, err := board.Load(reduced, nil)
		// A board that has room for an export's bootloader does not know it for one.
		if err == nil && board.Doubt(loaded.Image) == nil && (!suited || loaded.Size() < likely.Size()) {
			likely, suited = loaded.Image, true
		}
	}
	return likely
}

// likenesses are what a history holds if the file was ever flashed, likest first.
func (f *Firmware) likenesses(address *tools.Address) [][]byte {
	at := func(address uint32) []byte {
		return boards.Image{Segments: []boards.Segment{{Address: address, Data: f.file}}}.Encode()
	}
	switch {
	case f.isELF:
		return [][]byte{at(0), f.image.Encode()}
	case f.isRaw && address != nil:
		return [][]byte{at(uint32(*address))}
	}
	return [][]byte{f.image.Encode()}
}

// stream is made once for each base, however many devices need it. The base is
// among own or in the cache, or else the stream is nil.
func (f *Firmware) stream(base string, own [][]byte) *stream {
	f.mu.Lock()
	defer f.mu.Unlock()
	if made, known := f.streams[base]; known {
		return made
	}
	content := f.file
	if base != "" {
		held := f.findBase(base, own)
		if held == nil {
			return nil
		}
		content = makePatch(held, f.file)
	}
	data := deflate(content)
	f.streams[base] = &stream{id: shortHash(data), base: base, data: data}
	return f.streams[base]
}

func (f *Firmware) findBase(base string, own [][]byte) []byte {
	for _, content := range own {
		if shortHash(content) == base {
			return content
		}
	}
	if f.cache.path == "" || !isHex(base, shortDigits) {
		return nil
	}
	return f.cache.find(base)
}

// remember keeps what a device now holds, as bases for later files.
func (f *Firmware) remember(own [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, content := range append(own, f.file) {
		hash := hashOf(content)
		if f.cache.path == "" || f.remembered[hash] {
			continue
		}
		if f.remembered[hash] = true; f.cache.get(hash) != nil {
			f.cache.touch(hash)
		} else {
			_ = f.cache.put(hash, content, "") // the next transfer is only larger
		}
	}
}
