package resident

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The most that one request takes, which keeps the sketch's pauses short.
const maxRead, maxWrite, maxCRC = 64, 4, 4096

// ReadLive is [peripherals.Inspectable]'s.
func (c *Client) ReadLive(ctx context.Context, region string, address uint32, data []byte) error {
	if !slices.Contains([]string{"sram", "eeprom", "flash"}, region) {
		return tools.Errorf(peripherals.NotReadable, "a running program cannot read %s", names.Quote(region)).WithHint("use sram, eeprom or flash")
	}
	for part := range slices.Chunk(data, maxRead) {
		if err := c.askBytes(ctx, part, region+"_read", address, uint32(len(part))); err != nil {
			return err
		}
		address += maxRead
	}
	return nil
}

// WriteLive is [peripherals.Inspectable]'s. The sketch runs on after each four bytes.
func (c *Client) WriteLive(ctx context.Context, address uint32, data []byte) error {
	for part := range slices.Chunk(data, maxWrite) {
		var word [maxWrite]byte
		copy(word[:], part)
		if _, err := c.askOurs(ctx, peripherals.NoAnswer, "sram_write", address, uint32(len(part)), binary.LittleEndian.Uint32(word[:])); err != nil {
			return err
		}
		address += maxWrite
	}
	return nil
}

// FlashCRC is [peripherals.Inspectable]'s.
func (c *Client) FlashCRC(ctx context.Context, span boards.Span) (uint32, error) {
	var sum [4]byte
	for span.Size > 0 {
		size := min(span.Size, maxCRC)
		if err := c.askBytes(ctx, sum[:], "crc32", span.Start, size, binary.BigEndian.Uint32(sum[:])); err != nil {
			return 0, err
		}
		span = boards.Span{Start: span.Start + size, Size: span.Size - size}
	}
	return binary.BigEndian.Uint32(sum[:]), nil
}

func (c *Client) askBytes(ctx context.Context, data []byte, command string, args ...uint32) error {
	result, err := c.askOurs(ctx, peripherals.NoAnswer, command, args...)
	if err != nil {
		return err
	}
	decoded, err := hex.DecodeString(result)
	if err != nil || len(decoded) != len(data) {
		return nonsense(result)
	}
	copy(data, decoded)
	return nil
}
