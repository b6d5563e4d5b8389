package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// declaredCharset is the one that a byte order mark, the header or the page names, in that
// order, in lower case and with no dashes.
func declaredCharset(data []byte, contentType string) string {
	for mark, charset := range map[string]string{"\xef\xbb\xbf": "utf8", "\xff\xfe": "utf16le", "\xfe\xff": "utf16be"} {
		if bytes.HasPrefix(data, []byte(mark)) {
			return charset
		}
	}
	const label = `\s*=\s*["']?\s*([\w.:-]+)`
	if found := regexp.MustCompile(`(?i)charset` + label).FindStringSubmatch(contentType); found != nil {
		return names.Fold(found[1])
	}
	start := bytes.TrimSpace(data[:min(len(data), 4<<10)])
	if !bytes.HasPrefix(start, []byte("<")) {
		return ""
	}
	for _, found := range regexp.MustCompile(`(?is)<!--.*?-->|(?:<meta\s[^>]*?charset|<\?xml\s[^>]*?encoding)`+label).FindAllSubmatch(start, -1) {
		// What could be read as ASCII is not UTF-16, whatever it says.
		if charset := names.Fold(string(found[1])); charset != "" && !strings.HasPrefix(charset, "utf16") {
			return charset
		}
	}
	return ""
}

// decode returns valid UTF-8, which is cut if it would be longer than maxPage.
func (f *family) decode(ctx context.Context, data []byte, contentType string) (_ string, cut bool, err error) {
	charset := declaredCharset(data, contentType)
	table := plaintext.SingleByte(charset)
	var text pageText
	text.Grow(min(len(data)+len(data)/8, maxPage))
	switch name := iconvName(charset); {
	case charset == "utf16be":
		text.addAll(plaintext.UTF16(data[:len(data)&^1], binary.BigEndian))
	case strings.HasPrefix(charset, "utf16"):
		text.addAll(plaintext.UTF16(data[:len(data)&^1], binary.LittleEndian))
	case name != "":
		err = f.iconv(ctx, name, data, &text)
	// Many a server calls everything Latin-1, and other text is hardly ever valid UTF-8 by chance.
	case charset == "utf8" || utf8.Valid(data[:wholeRunes(data)]) && (table == "" || utf8.Valid(data)):
		for len(data) > 0 {
			character, size := utf8.DecodeRune(data)
			text.add(character)
			data = data[size:]
		}
	default:
		text.addAll(cmp.Or(table, plaintext.Windows1252).Runes(data))
	}
	return strings.ToValidUTF8(strings.TrimPrefix(text.String(), "\ufeff"), "\ufffd"), text.cut, err
}

// pageText keeps the first maxPage bytes, since a byte may decode to three.
type pageText struct {
	strings.Builder
	cut bool
}

func (t *pageText) add(character rune) {
	if t.cut = t.cut || t.Len()+utf8.RuneLen(character) > maxPage; !t.cut {
		t.WriteRune(character)
	}
}

func (t *pageText) addAll(characters iter.Seq[rune]) {
	for character := range characters {
		if !utf8.ValidRune(character) {
			character = utf8.RuneError
		}
		t.add(character)
	}
}

func (t *pageText) Write(data []byte) (int, error) {
	room := maxPage - t.Len()
	t.cut = t.cut || len(data) > room
	t.Builder.Write(data[:min(len(data), room)])
	return len(data), nil
}

// wholeRunes is the length without a last character that a limit cut in two, if the
// rest shows that the text is UTF-8.
func wholeRunes(data []byte) int {
	for end := len(data) - 1; end >= max(0, len(data)-utf8.UTFMax); end-- {
		if utf8.RuneStart(data[end]) && !utf8.FullRune(data[end:]) && utf8.RuneCount(data[:end]) < end {
			return end
		}
	}
	return len(data)
}

// iconvName is for the rare sets, and those whose tables would add most of a megabyte to the
// program. A server's label is never passed on as it is.
func iconvName(charset string) string {
	switch charset {
	case "gb2312", "gbk", "gb18030", "xgbk", "cp936":
		return "GB18030"
	case "big5", "big5hkscs":
		return "BIG5-HKSCS"
	case "shiftjis", "sjis", "xsjis", "windows31j", "ms932", "cp932":
		return "CP932"
	case "eucjp", "xeucjp":
		return "EUC-JP"
	case "iso2022jp":
		return "ISO-2022-JP"
	case "euckr", "ksc56011987", "windows949", "cp949":
		return "CP949"
	case "ibm866", "cp866":
		return "CP866"
	case "macintosh":
		return "MACINTOSH"
	case "iso88593", "iso88594", "iso88596", "iso88598", "iso88598i", "iso885910", "iso885913", "iso885914", "iso885916":
		return "ISO-8859-" + strings.TrimSuffix(charset[len("iso8859"):], "i")
	}
	return ""
}

func (f *family) iconv(ctx context.Context, charset string, data []byte, text *pageText) error {
	const hint = `install iconv (Debian's libc-bin), or keep the page with "save_as"`
	if sandbox.Find("iconv") == "" {
		return tools.Errorf(tools.Unavailable, "the text is in %s, which takes iconv to read", charset).WithHint(hint)
	}
	// Its status is no guide: with -c, some give 1 for a single stray byte.
	_, err := f.sandbox.Run(ctx, sandbox.Command{
		Args: []string{"iconv", "-c", "-f", charset, "-t", "UTF-8"}, Input: bytes.NewReader(data), ReadOnly: true, Stdout: text,
	})
	if err == nil && text.Len() == 0 && len(data) > 0 {
		err = tools.Errorf(tools.Unavailable, "this host's iconv cannot read %s", charset).WithHint(hint)
	}
	return err
}
