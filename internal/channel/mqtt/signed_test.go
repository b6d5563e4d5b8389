package mqtt

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

const signedRequest = `{"id":"a1","tool":"echo","expires":1935684000}`

func newSigner(t *testing.T) (signature.Trust, func(target, request string) string) {
	key, err := signature.Create(filepath.Join(t.TempDir(), "key"))
	must(t, err)
	return signature.Trust{Keys: map[signature.Public]string{key.Public(): "alice"}}, func(target, request string) string {
		return string(key.SignAt(time.Unix(1935683000, 0), target, []byte(request)))
	}
}

func TestWhatADeviceThatRequiresSignaturesTakes(t *testing.T) {
	trust, sign := newSigner(t)
	_, stranger := newSigner(t)
	trust.Required = true
	for name, test := range map[string]struct {
		topic, message, id string
		want               tools.Code
	}{
		"signed":                 {cmdTopic, sign("shed", signedRequest), "a1", ""},
		"saved with a BOM":       {cmdTopic, "\ufeff\r\n" + sign("shed", signedRequest+"\r\n"), "a1", ""},
		"for a group":            {"edgeclaw/@farm/cmd", sign("@farm", signedRequest), "a1", ""},
		"a group's, to a member": {cmdTopic, sign("@farm", signedRequest), "a1", signature.Bad},
		"a member's, to a group": {"edgeclaw/@farm/cmd", sign("shed", signedRequest), "a1", signature.Bad},
		"a stranger's":           {cmdTopic, stranger("shed", signedRequest), "a1", signature.Bad},
		"no id":                  {cmdTopic, sign("shed", `{"tool":"echo","expires":1935684000}`), "", tools.BadRequest},
		"no expiry":              {cmdTopic, sign("shed", `{"id":"a1","tool":"echo"}`), "a1", tools.BadRequest},
		"a day's life":           {cmdTopic, sign("shed", `{"id":"a1","tool":"echo","expires":1935769400}`), "a1", ""},
		"a second more":          {cmdTopic, sign("shed", `{"id":"a1","tool":"echo","expires":1935769401}`), "a1", tools.BadRequest},
		"signed plain text":      {cmdTopic, sign("shed", "water the beds"), "", tools.BadRequest},
		"unsigned":               {cmdTopic, signedRequest, "a1", tools.Denied},
		"an unsigned cancel":     {cmdTopic, `{"id":"c1","cancel":"a1"}`, "c1", tools.Denied},
		"an unsigned prompt":     {cmdTopic, "water the beds", "", tools.Denied},
	} {
		command, err := openCommand(trust, test.topic, []byte(test.message))
		var got tools.Code
		if err != nil {
			got = tools.AsError(err).Code
		}
		if got != test.want || command.ID != test.id || (err == nil) != strings.HasPrefix(command.Key, "alice:") {
			t.Errorf("%s: got %+v, %v", name, command, err)
		}
	}
}

func TestAMangledSignedMessageIsNeverAPrompt(t *testing.T) {
	trust, sign := newSigner(t)
	message := sign("shed", signedRequest)
	wide, _ := binary.Append([]byte{0xff, 0xfe}, binary.LittleEndian, utf16.Encode([]rune(message)))
	mangled := []string{
		string(wide), strconv.Quote(message), "'" + message + "'", fmt.Sprintf("b'%s'", strings.ReplaceAll(message, "\n", `\n`)),
		message + "\n", strings.ReplaceAll(message, "\n", " "), strings.ToLower(message), "-m " + strings.ReplaceAll(message, `"`, ""),
	}
	for cut := range strings.Index(message, "\n") - 1 {
		mangled = append(mangled, message[cut+1:], message[:cut+3], message[:cut]+message[cut+1:])
	}
	for _, text := range mangled {
		if command, err := openCommand(trust, cmdTopic, []byte(text)); err == nil {
			t.Errorf("%q became %+v", text, command)
		}
	}
	for _, prompt := range []string{"Is the image " + strings.Repeat("ab", 32) + "...", "Wait... when is it that the id expires?", "eyes on the pump"} {
		if command, err := openCommand(trust, cmdTopic, []byte(prompt)); err != nil || command.Prompt != prompt {
			t.Errorf("%q became %+v, %v", prompt, command, err)
		}
	}
}
