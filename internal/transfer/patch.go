package transfer

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/edgeclaw/edgeclaw/boards"
)

// A patch is a list of steps, each a varint of 4 × count + kind. All but a seek
// make count bytes of the file, and move as far in the base.
const (
	stepLiteral = iota // the bytes follow
	stepCopy           // they are the base's
	stepAdd            // what to add to each of the base's follows
	stepSeek           // to the offset count in the base
)

// maxPatch bounds the work of steps that make nothing.
const maxPatch = 2 * boards.MaxImageFile

var errTooLong = fmt.Errorf("it makes more than the limit of %d bytes", boards.MaxImageFile)

// unpack inflates a stream, which is a patch unless base is nil.
func unpack(stream, base []byte) ([]byte, error) {
	inflated := flate.NewReader(bytes.NewReader(stream))
	if base != nil {
		return applyPatch(bufio.NewReader(io.LimitReader(inflated, maxPatch)), base)
	}
	file, err := io.ReadAll(io.LimitReader(inflated, boards.MaxImageFile+1))
	if len(file) > boards.MaxImageFile {
		return nil, errTooLong
	}
	return file, err
}

func applyPatch(patch *bufio.Reader, base []byte) (file []byte, err error) {
	for at := 0; ; {
		step, err := binary.ReadUvarint(patch)
		if errors.Is(err, io.EOF) {
			return file, nil
		} else if err != nil {
			return nil, err
		}
		kind, count := step&3, int(min(step>>2, maxPatch))
		switch {
		case kind == stepSeek:
			at = count
			continue
		case len(file)+count > boards.MaxImageFile:
			return nil, errTooLong
		case kind != stepLiteral && at+count > len(base):
			return nil, errors.New("the patch reads past the end of its base")
		}
		file = append(file, make([]byte, count)...)
		made := file[len(file)-count:]
		if kind != stepCopy {
			if _, err := io.ReadFull(patch, made); err != nil {
				return nil, io.ErrUnexpectedEOF
			}
		}
		if kind != stepLiteral {
			for i := range made {
				made[i] += base[at+i]
			}
		}
		at += count
	}
}
