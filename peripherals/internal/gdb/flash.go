package gdb

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

// FlashMap is the flash that a server can erase and program.
type FlashMap []flashRegion

type flashRegion struct {
	boards.Span
	block uint32
}

// FlashMap asks for the server's map. It is empty if the server knows no flash.
func (c *Client) FlashMap(ctx context.Context) (FlashMap, error) {
	if !c.hasMap {
		return nil, nil
	}
	document, err := c.document(ctx, "memory-map", "")
	if err != nil {
		return nil, err
	}
	regions, err := parseFlashMap(document)
	if err != nil {
		return nil, c.fail(fmt.Errorf("its memory map: %w", err))
	}
	return regions, nil
}

func parseFlashMap(document []byte) (regions FlashMap, err error) {
	var inFlash, inBlockSize bool
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			inBlockSize = inFlash && attribute(token, "name") == "blocksize"
			if token.Name.Local != "memory" {
				continue
			}
			if inFlash = attribute(token, "type") == "flash"; inFlash {
				start, badStart := number(attribute(token, "start"))
				size, badSize := number(attribute(token, "length"))
				regions, err = append(regions, flashRegion{Span: boards.Span{Start: start, Size: size}}), errors.Join(badStart, badSize)
			}
		case xml.CharData:
			if inBlockSize {
				regions[len(regions)-1].block, err = number(string(token))
			}
		case xml.EndElement:
			inBlockSize = false
		}
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(regions, func(r flashRegion) bool { return r.block == 0 }) {
		return nil, errors.New("a stretch of flash has no block size")
	}
	return regions, nil
}

func attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

func number(text string) (uint32, error) {
	value, err := strconv.ParseUint(strings.TrimSpace(text), 0, 32)
	if err != nil {
		return 0, fmt.Errorf("%.20q is not a 32-bit number", text)
	}
	return uint32(value), nil
}

// Check makes sure that span is whole blocks of flash. Servers do not: one takes
// a write outside its flash, and another erases more than it is asked to.
func (m FlashMap) Check(span boards.Span) error {
	for at := uint64(span.Start); at < span.End(); {
		i := slices.IndexFunc(m, func(r flashRegion) bool { return uint64(r.Start) <= at && at < r.End() })
		if i < 0 {
			return fmt.Errorf("the GDB server knows no flash at %#x", at)
		}
		region := m[i]
		start, block, end := uint64(region.Start), uint64(region.block), min(region.End(), span.End())
		if (at-start)%block != 0 || (end-start)%block != 0 {
			return fmt.Errorf("the GDB server erases %d bytes at a time, which does not fit %v", block, span)
		}
		at = end
	}
	return nil
}

// Erase erases whole blocks, at once or at the next Commit.
func (c *Client) Erase(ctx context.Context, span boards.Span) error {
	return c.command(ctx, fmt.Appendf(nil, "vFlashErase:%x,%x", span.Start, span.Size), flashPatience)
}

// Program programs erased flash, at once or at the next Commit.
func (c *Client) Program(ctx context.Context, address uint32, data []byte) error {
	for chunk := range slices.Chunk(data, c.chunk) {
		if err := c.command(ctx, escape(fmt.Appendf(nil, "vFlashWrite:%x:", address), chunk), flashPatience); err != nil {
			return err
		}
		address += uint32(len(chunk))
	}
	return nil
}

// Commit returns once all that Erase and Program asked for is done.
func (c *Client) Commit(ctx context.Context) error {
	return c.command(ctx, []byte("vFlashDone"), flashPatience)
}
