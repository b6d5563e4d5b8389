package cos

import (
	"io"
	"strings"
)

// A value is nil, a bool, a float64, a string of bytes, or one of these.
type (
	// Name is a name without its slash.
	Name string
	// Keyword is a bare word or a closing bracket: an operator, in a page's content.
	Keyword string
	// Array is a list of values.
	Array []any
	// Dict is a dictionary.
	Dict map[Name]any
	// Ref is the number of an indirect object.
	Ref int
)

// End is what [Lexer.Next] returns when its input is used up.
const End Keyword = ""

// Lexer reads values from a stream, and holds no more of it than one of them.
type Lexer struct {
	source io.Reader
	buffer []byte
	unread []byte
	filled int
	word   []byte
	// cost is about how much memory the current value takes.
	cost, maxCost int
}

// NewLexer reads a page's content, or another program of PDF's syntax.
func NewLexer(source io.Reader) *Lexer {
	return &Lexer{source: source, buffer: make([]byte, 2048), maxCost: maxOperand}
}

// Next returns the next value, with all that is nested in it.
func (l *Lexer) Next() any {
	l.cost = 0
	return l.value(0)
}

func (l *Lexer) offset() int { return l.filled - len(l.unread) }

// peek returns the next byte, or -1 at the end.
func (l *Lexer) peek() int {
	if len(l.unread) == 0 && !l.fill() {
		return -1
	}
	return int(l.unread[0])
}

func (l *Lexer) fill() bool {
	n, _ := io.ReadAtLeast(l.source, l.buffer, 1)
	l.unread, l.filled = l.buffer[:n], l.filled+n
	return n > 0
}

func (l *Lexer) take() int {
	c := l.peek()
	if c >= 0 {
		l.unread = l.unread[1:]
	}
	return c
}

func (l *Lexer) accept(c int) bool { return l.peek() == c && l.take() == c }

func (l *Lexer) charge(bytes int) {
	if l.cost += bytes; l.cost > l.maxCost {
		Exceed("one of its objects needs more than %d MiB", l.maxCost>>20)
	}
}

func (l *Lexer) keep(c int) {
	l.charge(1)
	l.word = append(l.word, byte(c))
}

func isSpace(c int) bool {
	return c == ' ' || c == '\n' || c == '\r' || c == '\t' || c == '\f' || c == 0
}

func isRegular(c int) bool {
	switch c {
	case -1, '(', ')', '<', '>', '[', ']', '{', '}', '/', '%':
		return false
	}
	return !isSpace(c)
}

func (l *Lexer) value(depth int) any {
	if depth > maxNesting {
		Exceed("its objects are nested more than %d deep", maxNesting)
	}
	c := l.take()
	for ; isSpace(c) || c == '%'; c = l.take() {
		for comment := c == '%'; comment && c != '\n' && c != '\r' && c >= 0; {
			c = l.take()
		}
	}
	l.word = l.word[:0]
	l.charge(48)
	switch c {
	case -1:
		return End
	case '(':
		return l.literal()
	case '/':
		return l.name()
	case '[':
		return l.items(depth)
	case '<':
		if l.accept('<') {
			return l.dict(depth)
		}
		return l.hex()
	case '>':
		l.accept('>')
		return Keyword(">>")
	}
	for l.keep(c); isRegular(c) && isRegular(l.peek()); {
		l.keep(l.take())
	}
	if number, ok := parseNumber(l.word); ok {
		return number
	}
	switch string(l.word) {
	case "true", "false":
		return l.word[0] == 't'
	case "null":
		return nil
	}
	return Keyword(l.word)
}

// parseNumber also takes the doubled and misplaced signs that some writers emit.
func parseNumber(word []byte) (number float64, ok bool) {
	scale, fraction := 1.0, false
	for _, c := range word {
		switch {
		case c >= '0' && c <= '9':
			number, ok = number*10+float64(c-'0'), true
			if fraction {
				scale *= 10
			}
		case c == '.':
			fraction = true
		case c != '-' && c != '+':
			return 0, false
		}
	}
	if word[0] == '-' {
		number = -number
	}
	return number / scale, ok
}

// items reads up to a closing bracket, or to where one should have been.
func (l *Lexer) items(depth int) Array {
	items := Array{}
	for {
		item := l.value(depth + 1)
		switch word, bare := item.(Keyword); {
		case !bare:
			items = append(items, item)
		case word == "R" && len(items) >= 2:
			items = append(items[:len(items)-2], Ref(Int(items[len(items)-2])))
		case word == "]", word == ">>", word == "endobj", word == End:
			return items
		}
	}
}

func (l *Lexer) dict(depth int) Dict {
	l.charge(300)
	items := l.items(depth)
	dict := make(Dict, len(items)/2)
	for i := 0; i+1 < len(items); i++ {
		if key, ok := items[i].(Name); ok {
			i++
			dict[key] = items[i]
		}
	}
	return dict
}

func hexDigit(c int) int {
	if c >= 'A' && c <= 'F' {
		c += 'a' - 'A'
	}
	return strings.IndexByte("0123456789abcdef", byte(c))
}

func (l *Lexer) name() Name {
	for isRegular(l.peek()) {
		c := l.take()
		if c == '#' && hexDigit(l.peek()) >= 0 {
			if c = hexDigit(l.take()); hexDigit(l.peek()) >= 0 {
				c = c<<4 | hexDigit(l.take())
			}
		}
		l.keep(c)
	}
	return Name(l.word)
}

func (l *Lexer) hex() string {
	for c := l.hexByte(); c >= 0; c = l.hexByte() {
		l.keep(c)
	}
	l.take()
	return string(l.word)
}

// hexByte returns -1 at the closing bracket, which it leaves unread.
func (l *Lexer) hexByte() int {
	high := -1
	for c := l.peek(); c >= 0 && c != '>'; c = l.peek() {
		if digit := hexDigit(l.take()); digit >= 0 && high >= 0 {
			return high | digit
		} else if digit >= 0 {
			high = digit << 4
		}
	}
	return high
}

func (l *Lexer) literal() string {
	for open := 1; ; {
		c := l.take()
		switch c {
		case '(':
			open++
		case ')':
			open--
		case '\\':
			if c = l.escape(); c < 0 {
				continue
			}
		}
		if c < 0 || open == 0 {
			return string(l.word)
		}
		l.keep(c)
	}
}

// escape returns -1 for one that stands for nothing.
func (l *Lexer) escape() int {
	c := l.take()
	switch named := strings.IndexByte("nrtbf", byte(c)); {
	case named >= 0:
		return int("\n\r\t\b\f"[named])
	case c == '\r':
		l.accept('\n')
		return -1
	case c == '\n':
		return -1
	case c >= '0' && c <= '7':
		c -= '0'
		for i := 0; i < 2 && l.peek() >= '0' && l.peek() <= '7'; i++ {
			c = c<<3 | (l.take() - '0')
		}
	}
	return c
}

// SkipImage passes the data of an inline image. Nothing gives its length, so
// its end is the first EI that stands alone and has text after it.
func (l *Lexer) SkipImage() {
	for c := l.take(); c >= 0; c = l.take() {
		if !isSpace(c) && c != '>' || !l.accept('E') || !l.accept('I') || isRegular(l.peek()) {
			continue
		}
		text := true
		for _, after := range l.unread[:min(len(l.unread), 8)] {
			text = text && after <= '~' && (after >= ' ' || after == '\n' || after == '\r' || after == '\t')
		}
		if text {
			return
		}
	}
}

// Int is a number as an int that fits 32 bits, and 0 for any other value.
func Int(value any) int {
	if number, ok := value.(float64); ok && number > -1<<31 && number < 1<<31 {
		return int(number)
	}
	return 0
}
