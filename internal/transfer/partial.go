package transfer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"

	"github.com/edgeclaw/edgeclaw/tools"
)

// A partial file is this magic, which ends in its format number, and the size of
// its stream. Chunks are appended as they come: a CRC-32 of the rest, the offset,
// the length and the bytes. Nothing is synced, which spares an SD card; the CRC
// finds where a power cut ended it.
const (
	partialMagic  = "ECP\x01"
	partialHeader = len(partialMagic) + 4
	chunkHeader   = 12
	maxGaps       = 1000
)

// partial is what has arrived of one stream.
type partial struct {
	path    string
	size    int
	missing []span
	// end is how much of the file is sound.
	end int
}

func newPartial(path string, size int) *partial {
	return &partial{path: path, size: size, missing: []span{{0, size}}}
}

// readPartial returns nil if there is none. stream has zeros in its gaps.
func readPartial(path string) (p *partial, stream []byte) {
	content, _ := os.ReadFile(path)
	return parsePartial(path, content)
}

func parsePartial(path string, content []byte) (p *partial, stream []byte) {
	number := func(at int) int { return int(min(binary.BigEndian.Uint32(content[at:]), maxStream+1)) }
	if len(content) < partialHeader || string(content[:len(partialMagic)]) != partialMagic || number(len(partialMagic)) > maxStream {
		return nil, nil
	}
	p = newPartial(path, number(len(partialMagic)))
	stream = make([]byte, p.size)
	for p.end = partialHeader; p.end+chunkHeader <= len(content); {
		offset, length := number(p.end+4), number(p.end+8)
		next := p.end + chunkHeader + length
		if length == 0 || next > len(content) || offset+length > p.size ||
			crc32.ChecksumIEEE(content[p.end+4:next]) != binary.BigEndian.Uint32(content[p.end:]) {
			break
		}
		copy(stream[offset:], content[p.end+chunkHeader:next])
		p.missing, _ = fill(p.missing, span{offset, offset + length})
		p.end = next
	}
	return p, stream
}

// fill returns the gaps that are left after a chunk, and the parts of it that were new.
func fill(gaps []span, chunk span) (left, filled []span) {
	left = []span{}
	for _, gap := range gaps {
		from, to := max(gap[0], chunk[0]), min(gap[1], chunk[1])
		if from >= to {
			left = append(left, gap)
			continue
		}
		left, filled = append(left, span{gap[0], from}, span{to, gap[1]}), append(filled, span{from, to})
	}
	return slices.DeleteFunc(left, func(s span) bool { return s[0] == s[1] }), filled
}

// isCurrent is false once the file was evicted, or cut.
func (p *partial) isCurrent() bool {
	info, err := os.Stat(p.path)
	return err == nil && info.Size() >= int64(p.end)
}

// add writes the bytes that are new, and so nothing for a chunk that comes twice.
func (p *partial) add(offset int, data []byte, room folder, name string) error {
	left, filled := fill(p.missing, span{offset, offset + len(data)})
	if len(filled) == 0 {
		return nil
	}
	if len(left) > maxGaps {
		return tools.Errorf(tools.TooLarge, "the stream would have more than the limit of %d gaps", maxGaps).WithHint("send its chunks roughly in order")
	}
	var records []byte
	if p.end == 0 {
		records = binary.BigEndian.AppendUint32([]byte(partialMagic), uint32(p.size))
	}
	for _, part := range filled {
		body := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(part[0])), uint32(part[1]-part[0]))
		body = append(body, data[part[0]-offset:part[1]-offset]...)
		records = append(binary.BigEndian.AppendUint32(records, crc32.ChecksumIEEE(body)), body...)
	}
	if err := room.makeRoom(name, len(records), ""); err != nil {
		return err
	}
	if err := p.append(records); err != nil {
		return room.fault(err)
	}
	p.missing, p.end = left, p.end+len(records)
	return nil
}

func (p *partial) append(records []byte) error {
	file, err := os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Size() > int64(p.end) {
		if err := file.Truncate(int64(p.end)); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	_, err = file.WriteAt(records, int64(p.end))
	return errors.Join(err, file.Close())
}
