package host

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxTransfer is spidev's default buffer, and half of what i2c-dev takes.
const maxTransfer = 4096

const bytesHint = `write hex, two digits for each byte, as in "f4 27" or "0xf4,0x27"`

// parseBytes refuses a lone digit with no 0x, which is a sign of decimal.
func parseBytes(text string) (data []byte, err error) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ':' || unicode.IsSpace(r) }) {
		digits, prefixed := strings.CutPrefix(word, "0x")
		if prefixed && len(digits) == 1 {
			digits = "0" + digits
		}
		if data, err = hex.AppendDecode(data, []byte(digits)); err != nil || digits == "" {
			return nil, tools.Errorf(tools.InvalidArgs, "write has %s, which is not whole bytes in hex", names.Quote(word)).WithHint(bytesHint)
		}
	}
	if len(data) > maxTransfer {
		return nil, tooLong(len(data))
	}
	return data, nil
}

func tooLong(size int) error {
	return tools.Errorf(tools.TooLarge, "a transfer has at most %d bytes, and this has %d", maxTransfer, size).WithHint("split it up")
}

// adaptBytes takes a JSON list of bytes too. A bare number could be hex or decimal.
func adaptBytes(args map[string]any) error {
	switch value := args["write"].(type) {
	case json.Number:
		return tools.Errorf(tools.InvalidArgs, "write cannot be a number").WithHint(bytesHint)
	case []any:
		data := make([]byte, len(value))
		for i, item := range value {
			text, base := strings.ToLower(fmt.Sprint(item)), 10
			digits, prefixed := strings.CutPrefix(text, "0x")
			if prefixed {
				base = 16
			}
			_, isNumber := item.(json.Number)
			number, err := strconv.ParseUint(digits, base, 8)
			if err != nil || !prefixed && !isNumber {
				return tools.Errorf(tools.InvalidArgs, "write has %s, which is not a number from 0 to 255", names.Quote(text)).WithHint(bytesHint)
			}
			data[i] = byte(number)
		}
		args["write"] = hex.EncodeToString(data)
	}
	return nil
}
