package fleet

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/edgeclaw/edgeclaw/tools"
)

// A journal is lines of JSON, each after its CRC-32 in hexadecimal and a space: a
// header, and then changes. Each is synced before the next is begun, so only the
// last can be torn.
const (
	journalFormat = 1
	maxLine       = 512 << 20
	checksumWidth = len("00000000 ")
)

type header struct {
	Format int  `json:"format"`
	Plan   Plan `json:"plan"`
	// Label marks this rollout's flashes in the devices' histories.
	Label string `json:"label"`
	// SHA256 is that of the firmware file beside the journal.
	SHA256 string `json:"sha256"`
}

// journalFile is the end of a journal.
type journalFile interface {
	io.WriteCloser
	Sync() error
}

func checksum(text []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(text)) }

func encodeLine(value any) []byte {
	text, _ := json.Marshal(value) // Plan.Check has refused what JSON cannot hold
	return append(append(checksum(text), text...), '\n')
}

func decodeLine(line []byte, value any) bool {
	text, whole := bytes.CutSuffix(line, []byte("\n"))
	if !whole || len(text) < checksumWidth {
		return false
	}
	sum, text := text[:checksumWidth], bytes.TrimSuffix(text[checksumWidth:], []byte("\r"))
	return bytes.Equal(sum, checksum(text)) && json.Unmarshal(text, value) == nil
}

// replay reads a journal. sound is its length without a torn last line.
func replay(from io.Reader) (head header, sum progress, sound int64, err error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 && atEOF {
			end = len(data)
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	damaged := func(line int) error {
		return errors.Join(lines.Err(), tools.Errorf(tools.Failed, "line %d of the rollout's journal is damaged", line).
			WithHint("restore it from a copy, or start a new rollout, which skips the boards that have the image"))
	}
	if !lines.Scan() || !decodeLine(lines.Bytes(), &head) && head.Format <= journalFormat {
		return head, sum, 0, damaged(1)
	}
	if head.Format != journalFormat {
		return head, sum, 0, tools.Errorf(tools.Failed, "the rollout's journal has the format %d, and this edgeclaw knows %d", head.Format, journalFormat).
			WithHint("use the edgeclaw that began it, or a later one")
	}
	sum, sound = newProgress(), int64(len(lines.Bytes()))
	for number := 2; lines.Scan(); number++ {
		var c change
		if !decodeLine(lines.Bytes(), &c) {
			if lines.Scan() {
				return head, sum, 0, damaged(number)
			}
			break
		}
		sum.apply(c)
		sound += int64(len(lines.Bytes()))
	}
	if sum.phase == "" || head.Plan.Check() != nil { // the first change is written with the header
		return head, sum, 0, damaged(2)
	}
	return head, sum, sound, lines.Err()
}
