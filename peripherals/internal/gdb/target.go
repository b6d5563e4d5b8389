package gdb

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
)

// Chunk is the most bytes of memory that one packet carries.
func (c *Client) Chunk() int { return c.chunk }

// ReadSome fills the start of data with one exchange, and returns how much.
func (c *Client) ReadSome(ctx context.Context, address uint32, data []byte) (int, error) {
	size := min(len(data), c.chunk)
	// st-util pads a long read from an odd address with stale bytes.
	if odd := int(address % 4); odd != 0 {
		size = min(size, 4-odd)
	}
	got, err := c.exchange(ctx, fmt.Appendf(nil, "m%x,%x", address, size), patience)
	if err != nil {
		return 0, err
	}
	if len(got.reply) > 2*size {
		return 0, c.fail(errMalformed)
	}
	n, err := hex.Decode(data, got.reply)
	if err != nil {
		return 0, c.fail(errMalformed)
	}
	return n, nil
}

// Write writes memory that needs no erasing, in address order.
func (c *Client) Write(ctx context.Context, address uint32, data []byte) error {
	for chunk := range slices.Chunk(data, c.chunk) {
		if err := c.command(ctx, fmt.Appendf(nil, "M%x,%x:%x", address, len(chunk), chunk), patience); err != nil {
			return err
		}
		address += uint32(len(chunk))
	}
	return nil
}

// Registers returns an ARM core's r0 to r15. Servers differ in what follows them.
func (c *Client) Registers(ctx context.Context) (registers [16]uint32, err error) {
	reply, err := c.Query(ctx, "g")
	if err != nil {
		return registers, err
	}
	values, _ := hex.DecodeString(reply) // up to the first that is unavailable
	if _, err := binary.Decode(values, binary.LittleEndian, &registers); err != nil {
		return registers, &Refusal{Reply: reply}
	}
	return registers, nil
}

// Monitor runs one of the server's own commands, and returns what it printed.
// Some servers report a failure only in that text.
func (c *Client) Monitor(ctx context.Context, command string) (string, error) {
	got, err := c.exchange(ctx, fmt.Appendf(nil, "qRcmd,%x", command), 2*patience)
	if err != nil || string(got.reply) == "OK" {
		return string(got.output), err
	}
	output, err := hex.AppendDecode(got.output, got.reply)
	if err != nil {
		return "", c.fail(errMalformed)
	}
	return string(output), nil
}

// Detach tells the server that the client is done.
func (c *Client) Detach(ctx context.Context) error {
	err := c.command(ctx, []byte("D"), patience)
	if Refused(err) {
		// QEMU wants a process id for ever once any client has offered to give one.
		return c.command(ctx, []byte("D;1"), patience)
	}
	return err
}

// document reads an object such as "memory-map", or "features" with the annex "target.xml".
func (c *Client) document(ctx context.Context, object, annex string) ([]byte, error) {
	var document []byte
	for len(document) <= maxReply {
		got, err := c.exchange(ctx, fmt.Appendf(nil, "qXfer:%s:read:%s:%x,%x", object, annex, len(document), c.chunk), patience)
		if err != nil {
			return nil, err
		}
		part, err := unescape(got.reply[1:])
		document = append(document, part...)
		if err == nil && got.reply[0] == 'l' {
			return document, nil
		}
		if got.reply[0] != 'm' || len(part) == 0 {
			return nil, c.fail(errMalformed)
		}
	}
	return nil, c.fail(errTooLong)
}
