package boards

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const useBuildOutput = "flash the .hex, .elf or .bin file that the build makes"

func checkFileSize(file []byte) error {
	switch {
	case len(file) == 0:
		return fault(rebuild, "the file is empty")
	case len(file) > MaxImageFile:
		return fault("check that it is a firmware file; of a large ELF file, flash the .hex",
			"the file has %d bytes, and the limit is %d", len(file), MaxImageFile)
	}
	return nil
}

// formatOf takes a file for a raw binary only when it is nothing else, or when the
// board knows its start for a program's.
func formatOf(file []byte, startsProgram bool) (string, error) {
	if err := checkFileSize(file); err != nil {
		return "", err
	}
	if bytes.HasPrefix(file, []byte(elfMagic)) {
		return formatELF, nil
	}
	if bytes.HasPrefix(file, []byte(reducedMagic)) {
		return reducedFormat(file)
	}
	if what, fix := foreignFormat(file); what != "" {
		return "", fault(fix, "the file is %s, which cannot be flashed", what)
	}
	// A program may be mostly text, or carry a HEX file for another chip.
	if startsProgram || looksLikeCortexM(file) || looksLikeAVR(file) {
		return formatRaw, nil
	}
	text := plaintext.Clean(file)
	format, isFirst := findRecord(text)
	if isFirst {
		return format, nil
	}
	head := text[:min(len(text), 4096)]
	if what, fix := wrapping(head); what != "" {
		return "", fault(fix, "the file is %s, not firmware", what)
	}
	switch {
	case format != "":
		return format, nil // its parser will name the damaged line
	case len(head) < 8 && file[len(file)-1] == 0: // a small number, whose zeros were taken for padding
	case isText(head):
		return "", plainTextFault(head)
	}
	return formatRaw, nil
}

func foreignFormat(file []byte) (what, fix string) {
	const unpack, convert = "unpack it, and flash the firmware inside", "flash the .hex, .elf or .bin file that it was made from"
	const dfuSuffix = 8 // from the end
	for _, kind := range []struct {
		offset           int
		magic, what, fix string
	}{
		{0, "PK\x03\x04", "a ZIP archive", unpack},
		{0, "PK\x05\x06", "a ZIP archive", unpack},
		{0, "\x1f\x8b\x08", "compressed with gzip", unpack},
		{0, "\xfd7zXZ", "compressed with xz", unpack},
		{0, "BZh", "compressed with bzip2", unpack},
		{0, "\x28\xb5\x2f\xfd", "compressed with zstd", unpack},
		{0, "7z\xbc\xaf", "a 7z archive", unpack},
		{0, "Rar!\x1a", "a RAR archive", unpack},
		{257, "ustar\x00", "a tar archive", unpack},
		{257, "ustar  \x00", "a tar archive", unpack},
		{0, "UF2\n", "a UF2 file", convert},
		{0, "DfuSe", "a DFU file", convert},
		{len(file) - dfuSuffix, "UFD\x10", "a DFU file", convert},
		{0, "!<arch>\n", "a library or a Debian package", useBuildOutput},
		{0, "MZ", "a Windows program", useBuildOutput},
		{0, "\xcf\xfa\xed\xfe", "a macOS program", useBuildOutput},
		{0, "\xca\xfe\xba\xbe", "a macOS or Java program", useBuildOutput},
		{0, "\x00asm", "a WebAssembly module", useBuildOutput},
		{0, "\x00\x05\x16\x07", "what macOS keeps beside a file", "flash the file whose name does not start with ._"},
		{0, "%PDF-", "a PDF document", useBuildOutput},
		{0, "\xd0\xcf\x11\xe0", "an Office document", useBuildOutput},
		{0, "\x89PNG", "a PNG picture", useBuildOutput},
		{0, "\xff\xd8\xff", "a JPEG picture", useBuildOutput},
		{0, "GIF8", "a GIF picture", useBuildOutput},
	} {
		if kind.offset >= 0 && kind.offset < len(file) && bytes.HasPrefix(file[kind.offset:], []byte(kind.magic)) {
			return kind.what, kind.fix
		}
	}
	return "", ""
}

// findRecord gives the format of the first line that starts like a record, and
// whether nothing but comments comes before it.
func findRecord(text []byte) (format string, isFirst bool) {
	isFirst = true
	for _, line := range recordLines(text) {
		digits := len(line) - 1 - len(bytes.TrimLeftFunc(line[1:], isHexDigit))
		switch {
		case digits < 8:
		case line[0] == ':':
			return formatHex, isFirst
		case line[0] == 'S' || line[0] == 's':
			return formatSRecord, isFirst
		}
		isFirst = false
	}
	return "", false
}

// wrapping knows the kinds of text that arrive in place of firmware, or around it.
func wrapping(head []byte) (what, fix string) {
	start := strings.ToLower(strings.TrimSpace(string(head)))
	switch {
	case isBareUTF16(head):
		return "UTF-16 text with no byte order mark", "if it is Intel HEX, save it as plain text"
	case !isText(head):
		return "", ""
	case strings.HasPrefix(start, "<"):
		return "a web page or XML", "download the file itself, not the page that shows it: look for a Raw or Download link"
	case strings.Contains(start, "```") || strings.HasPrefix(start, "~~~"):
		return "Markdown with a code fence", "keep only the records, without the fence and the text around it"
	case strings.HasPrefix(start, "version https://git-lfs"):
		return "a Git LFS pointer", "fetch the real file with git lfs pull"
	case strings.Contains(start, "#include") || strings.Contains(start, "void setup") || strings.Contains(start, "void loop") || strings.Contains(start, " main("):
		return "source code", "compile it, and " + useBuildOutput
	}
	return "", ""
}

func plainTextFault(head []byte) error {
	line, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	if len(line) == 0 {
		return fault(rebuild, "the file is empty but for white space")
	}
	return fault(useBuildOutput+", and not in base64 or in quotes",
		"the file is text, but neither Intel HEX nor S-records: it starts with %s", names.Quote(string(line)))
}

// isText allows for comments in an encoding other than UTF-8. Machine code has
// far more control characters than one in a hundred.
func isText(head []byte) bool {
	control, invalid := 0, 0
	for _, r := range string(head) {
		if r == utf8.RuneError {
			invalid++
		} else if r < ' ' && !unicode.IsSpace(r) {
			control++
		}
	}
	return control*100 <= len(head) && invalid*2 <= len(head)
}

func isBareUTF16(head []byte) bool {
	var halves [2][]byte
	for i, b := range head {
		halves[i%2] = append(halves[i%2], b)
	}
	isZero := func(half []byte) bool { return len(bytes.Trim(half, "\x00")) == 0 }
	return len(head) >= 16 && (isZero(halves[0]) && isText(halves[1]) || isZero(halves[1]) && isText(halves[0]))
}
