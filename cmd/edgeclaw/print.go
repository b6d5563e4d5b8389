package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

// output is standard output. It remembers a failure, which ends up in the exit status.
type output struct {
	err error
	// distrust is for what comes from another device, any field of which could hold an escape.
	distrust bool
}

func (o *output) Write(data []byte) (int, error) {
	shown := data
	if o.distrust {
		// In JSON, DEL is the one control character whose Go escape would not be valid.
		shown = []byte(tty.Printable(strings.ReplaceAll(string(data), "\x7f", `\u007f`)))
	}
	n, err := os.Stdout.Write(shown)
	if err == nil || n > len(data) {
		n = len(data)
	}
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

// printReply gives a command that is no tool the --json of one that is.
func (c *cli) printReply(result any) error {
	return c.printJSON(tools.Reply{OK: true, Result: jsontext.Of(result)})
}

// printResult prints the result for a script, or the text for a person.
func (c *cli) printResult(result any, text string) error {
	if c.json {
		return c.printReply(result)
	}
	_, err := fmt.Fprintln(&c.out, text)
	return err
}

func indented(text json.RawMessage) string {
	var buffer bytes.Buffer
	_ = json.Indent(&buffer, text, "", "  ") // it has been decoded once already
	return tty.Printable(buffer.String())
}

func (c *cli) printFailure(failure *tools.Error) {
	if c.json {
		_ = c.printJSON(tools.Reply{Error: failure}) // the exit status still tells
		return
	}
	fmt.Fprintln(os.Stderr, "edgeclaw: error:", tty.Printable(strings.ReplaceAll(failure.Message, context.Canceled.Error(), "interrupted")))
	if failure.Hint != "" {
		fmt.Fprintln(os.Stderr, "edgeclaw: hint:", tty.Printable(failure.Hint))
	}
	if failure.Details != nil {
		fmt.Fprintln(os.Stderr, indented(failure.Details))
	}
}

// table prints rows in columns.
type table [][]string

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = strings.NewReplacer("\t", " ", "\n", " ").Replace(tty.Printable(fmt.Sprint(cell)))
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

func roughSize(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
