package peripherals

import (
	"bytes"
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A program that was found on a board once is sampled from then on, since a poll
// must not keep the core halted for long. Its ends have the vectors and the
// variables' first values, which nearly every rebuild changes.
const (
	proofPiece = 1 << 10
	// samplePieces are compared besides the first and the last, each time the next ones.
	samplePieces = 4
)

// proof is when a program was last found to be the board's.
type proof struct {
	holds      bool
	generation int
	// opened changes when the port was let go, as it must be for another tool to flash.
	opened <-chan struct{}
	sample int
}

// heldProgram picks the program that is in the board's flash. thorough compares all
// of it, whatever is known. The caller has the board's turn.
func (m *member) heldProgram(ctx context.Context, programs []*program, from memoryReader, thorough bool) (*program, error) {
	var sources []string
	for _, p := range programs {
		known := !thorough && p.proof.holds && p.proof.generation == m.generation && p.proof.opened == m.opened
		var same bool
		var err error
		if live, ok := from.(liveMemory); ok {
			same, err = p.sameByCRC(ctx, live, known)
		} else {
			same, err = p.sameByReading(ctx, from, known)
		}
		if err != nil {
			return nil, err
		}
		if p.proof.holds, p.proof.generation, p.proof.opened = same, m.generation, m.opened; same {
			return p, nil
		}
		sources = append(sources, p.source)
	}
	return nil, tools.Errorf(WrongELF, "%s holds another program than its ELF file (%s), so the names in that would mislead", m.Name(), strings.Join(sources, ", ")).
		WithHint("flash the .elf with edgeclaw, or set elf in config.toml to the file that the board's program was built as")
}

func (p *program) sameByCRC(ctx context.Context, board Inspectable, known bool) (bool, error) {
	if known {
		return true, nil
	}
	for _, segment := range p.image.Segments {
		if sum, err := board.FlashCRC(ctx, segment.Span()); err != nil || sum != crc32.ChecksumIEEE(segment.Data) {
			return false, err
		}
	}
	return true, nil
}

func (p *program) sameByReading(ctx context.Context, from memoryReader, known bool) (bool, error) {
	var pieces []boards.Segment
	for _, segment := range p.image.Segments {
		for data := range slices.Chunk(segment.Data, proofPiece) {
			pieces = append(pieces, boards.Segment{Address: segment.Address, Data: data})
			segment.Address += proofPiece
		}
	}
	if known && len(pieces) > samplePieces+2 {
		middle, sample := pieces[1:len(pieces)-1], []boards.Segment{pieces[0], pieces[len(pieces)-1]}
		for range samplePieces {
			p.proof.sample = (p.proof.sample + 1) % len(middle)
			sample = append(sample, middle[p.proof.sample])
		}
		pieces = sample
	}
	buffer := make([]byte, proofPiece)
	for _, piece := range pieces {
		held := buffer[:len(piece.Data)]
		if err := from.Read(ctx, boards.Flash, piece.Address, held); err != nil || !bytes.Equal(held, piece.Data) {
			return false, err
		}
	}
	return true, nil
}
