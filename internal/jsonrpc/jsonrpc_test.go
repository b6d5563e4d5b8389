package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAFaultKeepsTheIDThatCanBeAnswered(t *testing.T) {
	for text, want := range map[string]string{
		`{"jsonrpc":"2.0","id":1,"method":"a"}`:          "1 0",
		`{"jsonrpc":"2.0","id":"a","result":null}`:       `"a" 0`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`: "null 0",
		`{"jsonrpc":"2.0","id":null,"method":"a"}`:       " -32600",
		`{"jsonrpc":"2.0","id":{},"method":"a"}`:         " -32600",
		`{"jsonrpc":"2.0","method":7,"id":2}`:            "2 -32600",
		`{"jsonrpc":"1.0","id":3,"method":"a"}`:          "3 -32600",
		`[]`:                                             " -32600",
		`{"jsonrpc":"2.0","id":4`:                        " -32700",
		"\"\xff\"":                                       " -32700",
	} {
		m, fault := Parse([]byte(text))
		if fault == nil {
			fault = new(Error)
		}
		if got := fmt.Sprintf("%s %d", m.ID, fault.Code); got != want {
			t.Errorf("%s gave %q, not %q", text, got, want)
		}
	}
}

func allLines(in io.Reader, limit int) (lines []string) {
	for reader := NewReader(in, limit); ; {
		line, err := reader.Line()
		if long, ok := errors.AsType[*TooLong](err); ok {
			line = fmt.Appendf(nil, "long %s", long.ID)
		} else if err != nil {
			return lines
		}
		lines = append(lines, string(line))
	}
}

func TestOnlyALineThatIsTooLongIsLost(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	text := "\ufeffa\r\n\r\n" + `{"id":7,"result":"` + long + "\"}\nb\n" + `{"result":"` + long + `","id":8}` + "\nc"
	if got, want := allLines(strings.NewReader(text), 100), []string{"a", "long 7", "b", "long ", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLines(f *testing.F) {
	f.Add("\ufeff" + `{"jsonrpc":"2.0","id":"\u0061","method":"a","params":{"b": "<"}}` + "\r\n[1]\n")
	f.Add(`{"id":1,"result":"` + strings.Repeat("x", 300) + "\"}\n{}")
	f.Fuzz(func(t *testing.T, text string) {
		lines := allLines(strings.NewReader(text), 200)
		if slow := allLines(iotest.OneByteReader(strings.NewReader(text)), 200); !slices.Equal(slow, lines) {
			t.Fatalf("byte by byte it is %q, and at once %q", slow, lines)
		}
		for _, line := range lines {
			m, fault := Parse([]byte(line))
			if fault != nil {
				m = Failure(m.ID, fault)
			}
			var written bytes.Buffer
			err := NewWriter(&written).Write(m)
			again, fault := Parse(written.Bytes())
			if err != nil || fault != nil || Key(again.ID) != Key(m.ID) || again.Method != m.Method || bytes.Count(written.Bytes(), []byte("\n")) != 1 {
				t.Fatalf("%q was written as %q: %v, %v", line, &written, err, fault)
			}
		}
	})
}
