package gdb

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
)

// maxDocuments bounds the files of a target description, which can include each other.
const maxDocuments = 16

// RegisterNumbers reads the target description, and gives each register's number by
// its name in lower case. QEMU takes requests for single registers only after this.
func (c *Client) RegisterNumbers(ctx context.Context) (map[string]int, error) {
	numbers, next, documents := map[string]int{}, 0, 0
	var read func(name string) error
	read = func(name string) error {
		if documents++; documents > maxDocuments || strings.ContainsAny(name, ":$#}*") {
			return &Refusal{Reply: "a target description that cannot be followed"}
		}
		document, err := c.document(ctx, "features", name)
		for decoder := xml.NewDecoder(bytes.NewReader(document)); err == nil; {
			token, _ := decoder.RawToken() // what comes before a fault still counts
			element, _ := token.(xml.StartElement)
			switch {
			case token == nil:
				return nil
			case element.Name.Local == "include":
				err = read(attribute(element, "href"))
			case element.Name.Local == "reg":
				if given, err := strconv.ParseUint(attribute(element, "regnum"), 0, 16); err == nil {
					next = int(given)
				}
				numbers[strings.ToLower(attribute(element, "name"))] = next
				next++
			}
		}
		return err
	}
	return numbers, read("target.xml")
}

// Register reads one of 32 bits.
func (c *Client) Register(ctx context.Context, number int) (uint32, error) {
	reply, err := c.Query(ctx, fmt.Sprintf("p%x", number))
	if err != nil {
		return 0, err
	}
	value, err := hex.DecodeString(reply)
	if err != nil || len(value) != 4 {
		return 0, &Refusal{Reply: reply}
	}
	return binary.LittleEndian.Uint32(value), nil
}

// SetRegister writes one of 32 bits.
func (c *Client) SetRegister(ctx context.Context, number int, value uint32) error {
	return c.command(ctx, fmt.Appendf(nil, "P%x=%x", number, binary.LittleEndian.AppendUint32(nil, value)), patience)
}

const stepRequest = "s"

// Step runs one instruction.
func (c *Client) Step(ctx context.Context) error {
	_, err := c.Query(ctx, stepRequest)
	return err
}
