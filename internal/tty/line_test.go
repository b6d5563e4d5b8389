package tty

import (
	"bufio"
	"io"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

// typeInto gives the bytes one at a time, as a slow link does.
func typeInto(e *Line, typed string) {
	decoder := keyDecoder{in: bufio.NewReader(iotest.OneByteReader(strings.NewReader(typed)))}
	for k, err := decoder.next(); err == nil; k, err = decoder.next() {
		e.press(k)
		e.draw()
	}
}

func testEditor(out io.Writer, width, height int) *Line {
	return &Line{out: out, prompt: "> ", history: []string{"older", "newer"}, size: func() (int, int) { return width, height }}
}

func TestKeysEditTheLine(t *testing.T) {
	for typed, want := range map[string]string{
		"ac\x1b[Db":                             "abc",
		"bc\x1b[1~a\x1bOFd":                     "abcd",
		"größe\x7f\x7f":                         "grö",
		"abc\x01\x1b[3~\x04":                    "c",
		"one two  \x17":                         "one ",
		"one two three\x1bb\x1b[1;5D\x0b":       "one ",
		"one two\x01\x1bf\x15":                  " two",
		"\x1b[A":                                "newer",
		"\x1b[A\x1b[A\x1b[A":                    "older",
		"draft\x10!\x10\x0e":                    "newer!",
		"draft\x10\x10\x0e\x0e\x0e":             "draft",
		"a\x1b\rb":                              "a\nb",
		"a\x1b[15;2~\x1b[<0;1;1M\x1b\x1b[Cb":    "ab",
		"\x1b[200~a\r\nb\rc\x1b[D\x7f\x1b[201~": "a\nb\nc\x1b[D\x7f",
	} {
		e := testEditor(io.Discard, 80, 24)
		if typeInto(e, typed); string(e.line) != want {
			t.Errorf("%q gave %q, want %q", typed, string(e.line), want)
		}
	}
}

func TestCtrlCGetsOutOfAnyUnfinishedSequence(t *testing.T) {
	for _, begun := range []string{"\x1b", "\x1b[", "\x1b[1;", "\x1b[200~text"} {
		decoder := keyDecoder{in: bufio.NewReader(iotest.OneByteReader(strings.NewReader(begun + "\x03")))}
		if k, err := decoder.next(); k.code != KeyInterrupt || err != nil {
			t.Errorf("after %q came %+v, %v", begun, k, err)
		}
	}
}

func TestAHugePasteIsCutAboveThePromptsLimitAndStillEnds(t *testing.T) {
	decoder := keyDecoder{in: bufio.NewReader(strings.NewReader("\x1b[200~" + strings.Repeat("x\r", maxTyped) + "\x1b[201~z"))}
	pasted, _ := decoder.next()
	if after, _ := decoder.next(); len(pasted.pasted) != maxTyped || after.code != 'z' {
		t.Errorf("%d bytes, and then %+v", len(pasted.pasted), after)
	}
}

// grid is as much of a terminal as the editor may use.
type grid struct {
	t           *testing.T
	width       int
	cells       []rune
	row, column int
}

func (g *grid) play(output string) {
	for _, match := range regexp.MustCompile(`(?s)\x1b\[(\d*)([ACJH])|.`).FindAllStringSubmatch(output, -1) {
		count, _ := strconv.Atoi(match[1])
		switch r := []rune(match[0])[0]; {
		case match[2] == "A":
			g.row -= count
		case match[2] == "C":
			g.column += count
		case match[2] == "H":
			g.row, g.column = 0, 0
		case match[2] == "J":
			g.cells = g.cells[:min(len(g.cells), g.row*g.width+g.column)]
		case r == '\r':
			g.column = 0
		case Printable(match[0]) != match[0] || r == '\n':
			g.t.Fatalf("the editor wrote %q", match[0])
		case columns(r) > 0:
			if g.column+columns(r) > g.width {
				g.row, g.column = g.row+1, 0
			}
			for at := g.row*g.width + g.column; len(g.cells) <= at; {
				g.cells = append(g.cells, ' ')
			}
			g.cells[g.row*g.width+g.column] = r
			g.column += columns(r)
		}
		if g.row < 0 {
			g.t.Fatal("the cursor went above the prompt")
		}
	}
}

// checkScreen holds the screen after any editing to that of the line drawn afresh.
func checkScreen(t *testing.T, typed string, width int) {
	const height = 6
	var out strings.Builder
	e := testEditor(&out, width, height)
	e.draw()
	typeInto(e, typed)
	got, want := grid{t: t, width: width}, grid{t: t, width: width}
	got.play(out.String())
	want.play(e.shown)
	row, column := locate(e.beforeCursor, width)
	if strings.TrimRight(string(got.cells), " ") != strings.TrimRight(string(want.cells), " ") || got.row != row || got.column != column || len(got.cells) > width*height {
		t.Fatalf("%q at width %d left %q with the cursor at %d,%d; want %q and %d,%d", typed, width, string(got.cells), got.row, got.column, string(want.cells), row, column)
	}
}

func TestTheScreenFollowsRandomEditing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := strings.Split("a|b| |word |é|温|\x7f|\x01|\x05|\x02|\x06|\x17|\x0b|\x10|\x0e|\x0c|\x1bb|\x1b[3~|\xff|\u009b|\x1b[200~a\r\x1b[2J\tb\x1b[201~", "|")
	for range 200 {
		var typed strings.Builder
		for range random.IntN(80) {
			typed.WriteString(keys[random.IntN(len(keys))])
		}
		checkScreen(t, typed.String(), 8+random.IntN(20))
	}
}

func FuzzEditor(f *testing.F) {
	f.Add("one\x1b[Dtwo\x1b[200~\r\x1b]0;x\a\x1b[201~\x10")
	f.Fuzz(func(t *testing.T, typed string) { checkScreen(t, typed, 20) })
}
