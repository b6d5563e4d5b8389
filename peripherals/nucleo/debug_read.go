package nucleo

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/cortexm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

const readProtectionFix = "if the chip is read-protected, remove that with OpenOCD's unlock command or STM32CubeProgrammer, " +
	"which erases the whole flash, and then cycle its power"

// Read takes any address, since a Cortex-M has one address space.
func (l *debugLink) Read(ctx context.Context, region string, address uint32, data []byte) error {
	err := l.read(ctx, address, data)
	if !gdb.Refused(err) {
		return err
	}
	span := boards.Span{Start: address, Size: uint32(len(data))}
	fix := "check that the board in config.toml is the one that is plugged in, and has memory there"
	if region == boards.Flash {
		fix = readProtectionFix
	}
	return l.blame(ctx, tools.Errorf(peripherals.NotReadable, "%v cannot be read: %v", span, err).WithHint("%s", fix))
}

// blame returns the chip's refusal if the chip is still there. A server gives
// the same answer when its probe has been pulled out.
func (s *debugSession) blame(ctx context.Context, refusal *tools.Error) error {
	answers, err := s.coreAnswers(ctx)
	switch {
	case err != nil:
		return err
	case !answers:
		refusal = tools.Errorf(peripherals.LinkFailed, "the GDB server has lost the chip: %v", refusal).
			WithHint("check the probe's cable and the board's power")
	}
	return s.openOCD.explain(refusal)
}

func (s *debugSession) coreAnswers(ctx context.Context) (bool, error) {
	id, err := s.word(ctx, cortexm.CPUID)
	if gdb.Refused(err) {
		return false, nil
	}
	return id != 0, err
}

func (s *debugSession) word(ctx context.Context, address uint32) (uint32, error) {
	var word [4]byte
	err := s.read(ctx, address, word[:])
	return binary.LittleEndian.Uint32(word[:]), err
}

func (s *debugSession) read(ctx context.Context, address uint32, data []byte) error {
	for len(data) > 0 {
		n, err := s.client.ReadSome(ctx, address, data)
		if err == nil && s.dialect.hidesReadErrors && slices.Max(data[:n]) == 0 {
			err = s.readByCommand(ctx, address, data[:n])
		}
		if err != nil {
			return err
		}
		address, data = address+uint32(n), data[n:]
	}
	return nil
}

// readByCommand reads with OpenOCD's own command, which admits a failure. Without
// it, the backup of a protected chip would be a file of zeros.
func (s *debugSession) readByCommand(ctx context.Context, address uint32, data []byte) error {
	command, width := "mdb", 1
	if address%4 == 0 && len(data)%4 == 0 {
		command, width = "mdw", 4 // some registers can only be read whole
	}
	output, err := s.client.Monitor(ctx, fmt.Sprintf("%s %#x %d", command, address, len(data)/width))
	if err != nil {
		return err
	}
	var values []byte
	for row := range strings.Lines(output) {
		fields, ok := strings.CutPrefix(row, fmt.Sprintf("0x%08x:", address+uint32(len(values))))
		if !ok {
			continue // a line of its log
		}
		for field := range strings.FieldsSeq(fields) {
			if value, err := strconv.ParseUint(field, 16, 8*width); err == nil {
				values = binary.LittleEndian.AppendUint32(values, uint32(value))[:len(values)+width]
			}
		}
	}
	if len(values) != len(data) {
		return &gdb.Refusal{Reply: "OK", Output: output}
	}
	copy(data, values)
	return nil
}
