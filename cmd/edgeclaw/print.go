package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"

	"github.com/edgeclaw/edgeclaw/tools"
)

// output is standard output. It remembers a failure, which ends up in the exit status.
type output struct{ err error }

func (o *output) Write(data []byte) (int, error) {
	n, err := os.Stdout.Write(data)
	if !errors.Is(err, syscall.EPIPE) { // as from head, which has had all it wants
		o.err = cmp.Or(o.err, err)
	}
	return n, err
}

func (c *cli) printJSON(value any) error {
	encoder := json.NewEncoder(&c.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func indented(text json.RawMessage) string {
	var buffer bytes.Buffer
	_ = json.Indent(&buffer, text, "", "  ") // it has been decoded once already
	return printable(buffer.String())
}

func (c *cli) printFailure(failure *tools.Error) {
	if c.json {
		_ = c.printJSON(tools.Reply{Error: failure}) // the exit status still tells
		return
	}
	fmt.Fprintln(os.Stderr, "edgeclaw: error:", printable(strings.ReplaceAll(failure.Message, context.Canceled.Error(), "interrupted")))
	if failure.Hint != "" {
		fmt.Fprintln(os.Stderr, "edgeclaw: hint:", printable(failure.Hint))
	}
	if failure.Details != nil {
		fmt.Fprintln(os.Stderr, indented(failure.Details))
	}
}

// printable keeps a board's or a model's text from steering the terminal, or
// from reordering what a person is asked to approve.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// table prints rows in columns.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = strings.NewReplacer("\t", " ", "\n", " ").Replace(printable(fmt.Sprint(cell)))
	}
	*t = append(*t, row)
}

func (c *cli) printTable(rows table) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(&c.out, strings.TrimRight(line, " \n"))
	}
}

func size(count uint32) string {
	if count >= 1024 && count%1024 == 0 {
		return fmt.Sprintf("%d KiB", count/1024)
	}
	return fmt.Sprintf("%d bytes", count)
}

func (c *cli) printHexDump(address uint32, data []byte) {
	const width = 16
	for ; len(data) > 0; address, data = address+width, data[min(width, len(data)):] {
		row := data[:min(width, len(data))]
		text := bytes.Clone(row)
		for i, b := range text {
			if b < ' ' || b > '~' {
				text[i] = '.'
			}
		}
		half := min(width/2, len(row))
		fmt.Fprintf(&c.out, "%08x  %-23s  %-23s  |%s|\n", address, fmt.Sprintf("% x", row[:half]), fmt.Sprintf("% x", row[half:]), text)
	}
}
