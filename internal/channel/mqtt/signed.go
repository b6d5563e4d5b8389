package mqtt

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Signing is what a [Channel] must know to judge signatures.
type Signing interface {
	Trust() signature.Trust
	// Reserved reports whether a signed command has this id.
	Reserved(id string) bool
}

// headerStart is {" in base64.
const headerStart = "eyJ"

// openCommand is [parseRequest] for a message that may be signed, or may have to be.
// Nothing of a request is parsed until it has passed.
func openCommand(trust signature.Trust, topic string, payload []byte) (Command, error) {
	refuse := func(err *tools.Error) (Command, error) {
		return Command{Request: tools.Request{ID: salvageID(plaintext.Clean(payload))}}, err
	}
	if !meantAsSigned(payload) {
		if trust.Required {
			return refuse(tools.Errorf(tools.Denied, "the command is not signed, and this device takes only signed ones").
				WithHint("sign it with a key that is under [signing.keys] in the device's config.toml; `edgeclaw keys new` makes one"))
		}
		return parseRequest(payload)
	}
	target := strings.TrimSuffix(strings.TrimPrefix(topic, "edgeclaw/"), "/cmd")
	verified, err := trust.Verify(target, bytes.TrimLeft(payload, "\ufeff \t\r\n"))
	if err != nil {
		hint := "nothing was run; send the signature's line, a line feed and the very bytes that were signed, to the target that was signed for"
		if _, untrusted := errors.AsType[*signature.UntrustedError](err); untrusted {
			hint = "nothing was run; put the lines that `edgeclaw keys show` prints in the device's config.toml, and have it reloaded"
		}
		return refuse(tools.Errorf(signature.Bad, "%v", err).WithHint("%s", hint))
	}
	return parseSigned(verified)
}

func parseSigned(verified signature.Verified) (Command, error) {
	command, err := parseRequest(verified.Request)
	switch lifetime := command.Expires.Sub(verified.Signed); {
	case err != nil:
	case command.ID == "" || command.Expires.IsZero():
		err = badRequest(`a signed request must have "id" and "expires"`).
			WithHint(`sign {"id": "a1", "expires": UNIX_SECONDS, "tool": "NAME"}, or the same with "prompt"`)
	case lifetime > signature.MaxLifetime:
		err = badRequest("the request expires %v after it was signed, and the limit is %v", lifetime.Round(time.Second), signature.MaxLifetime).
			WithHint("give an earlier expires, and sign it again if it is not answered by then").
			WithDetails(map[string]string{"now": time.Now().UTC().Format(time.RFC3339)})
	default:
		command.Key, command.Signed = verified.Key, verified.Signed
		return command, nil
	}
	return Command{Request: tools.Request{ID: command.ID}}, err
}

// meantAsSigned knows a signed message by whichever part is left of it, so that a
// mangled one is never taken for a prompt.
func meantAsSigned(payload []byte) bool {
	if bytes.HasPrefix(payload, []byte(headerStart)) {
		return true
	}
	text := bytes.TrimLeft(plaintext.Clean(payload), wrapping)
	if bytes.HasPrefix(text, []byte(headerStart)) {
		return true
	}
	if meantAsJSON(text) {
		return false
	}
	const nearlyASignature = 80
	foreign := func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-_+/", r)
	}
	hasSignature := slices.ContainsFunc(bytes.Split(text[:min(len(text), 2*signature.MaxLine)], []byte(".."))[1:], func(rest []byte) bool {
		return len(rest) >= nearlyASignature && !bytes.ContainsFunc(rest[:nearlyASignature], foreign)
	})
	hasMember := func(name string) bool {
		return bytes.Contains(text, []byte(`"`+name+`"`)) || bytes.Contains(text, []byte(`"`+name+`\"`))
	}
	return hasSignature || hasMember("expires") && hasMember("id")
}
