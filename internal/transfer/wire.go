package transfer

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tool is the name of the tool that receives a file.
const Tool = "hardware_stage"

// The codes of a transfer.
const (
	// NotStaged is a flash of a file that the device does not hold, or no longer does.
	NotStaged tools.Code = "not_staged"
	// NoRoom is a device whose disk cannot take the file.
	NoRoom tools.Code = "no_room"

	// These two are as in hardware_flash.
	wrongHash tools.Code = "wrong_hash"
	badImage  tools.Code = "bad_image"
)

const (
	// shortDigits of a hash name a stream or a base. A clash can only fail a
	// transfer, because the file that comes of them is checked by its whole hash.
	shortDigits = 16
	// maxStream leaves room for a file that deflating makes larger.
	maxStream = boards.MaxImageFile + 64<<10
)

// stageArgs asks what the device lacks of a file. With a stream, it brings a chunk.
type stageArgs struct {
	SHA256  string         `json:"sha256" jsonschema:"of the file"`
	Board   string         `json:"board,omitempty" jsonschema:"the board that it must suit; optional if there is only one"`
	Address *tools.Address `json:"address,omitempty" jsonschema:"where a BIN file goes"`
	Base    string         `json:"base,omitempty" jsonschema:"the start of the hash of what the stream is a patch of"`
	Stream  string         `json:"stream,omitempty" jsonschema:"the start of the sha256 of the deflated file or patch"`
	Size    int            `json:"size,omitempty" min:"1" max:"16842752" jsonschema:"of the stream"`
	Offset  int            `json:"offset,omitempty" min:"0" max:"16842752" jsonschema:"of data in the stream"`
	Data    []byte         `json:"data,omitempty" jsonschema:"a chunk of the stream"`
}

type stageResult struct {
	Staged bool   `json:"staged"`
	Image  string `json:"image,omitempty"`
	// Bases are what the device holds that the file may resemble.
	Bases []string `json:"bases,omitempty"`
	// Missing has the gaps of each unfinished stream of the file.
	Missing map[string][]span `json:"missing,omitempty"`
}

// span is the bytes from its first number up to its second.
type span [2]int

func total(spans []span) (size int) {
	for _, s := range spans {
		size += s[1] - s[0]
	}
	return size
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func shortHash(data []byte) string { return hashOf(data)[:shortDigits] }

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

func tidyHash(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func deflate(data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = writer.Write(data) // a buffer takes everything
	writer.Close()
	return packed.Bytes()
}
