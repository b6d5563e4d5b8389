package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// Bad is the error code of a signed message that a device does not accept.
const Bad = "bad_signature"

const (
	// MaxLine is the longest first line of a signed message.
	MaxLine = 1024
	// latestSigning, in Unix seconds, is in the year 5138, and is passed by any time in milliseconds.
	latestSigning = 1e11
	tagLength     = 8
)

// Trust is whose commands a device takes.
type Trust struct {
	// Keys has each key's name.
	Keys map[Public]string
	// Required refuses every command that is not signed.
	Required bool
}

// Label is what a key is known by in all that is stored. It has a part of the key
// itself, so that a new key under an old name inherits nothing from a stolen one.
func (p Public) Label(name string) string { return name + ":" + string(p[:tagLength]) }

// HasLabel reports whether a device's label, as in a reply, is for this key.
func (p Public) HasLabel(label string) bool { return strings.HasSuffix(label, p.Label("")) }

// Verified is a request that a trusted key signed for this target.
type Verified struct {
	Request []byte
	// Key is the key's label.
	Key    string
	Signed time.Time
}

// UntrustedError is a message that names a key which is not listed.
type UntrustedError struct{ Key Public }

func (e *UntrustedError) Error() string {
	return fmt.Sprintf("the key %s is not one that this device trusts", e.Key)
}

// Verify checks a message that came on target's topic. It reads no more than
// [MaxLine] bytes unless they name a trusted key and this target.
func (t Trust) Verify(target string, message []byte) (Verified, error) {
	end := bytes.IndexByte(message[:min(len(message), MaxLine+1)], '\n')
	if end < 0 {
		return Verified{}, fmt.Errorf("no line feed follows the signature within %d bytes", MaxLine)
	}
	protected, encoded, _ := bytes.Cut(bytes.TrimSuffix(message[:end], []byte("\r")), []byte(".."))
	signature, err := decode(string(encoded))
	if err != nil || len(signature) != ed25519.SignatureSize {
		return Verified{}, errors.New("the first line is not a header, two dots and an Ed25519 signature")
	}
	h, err := parseHeader(protected)
	if err != nil {
		return Verified{}, err
	}
	public, err := decode(string(h.Key))
	if err != nil || len(public) != ed25519.PublicKeySize || encode(public) != string(h.Key) {
		return Verified{}, fmt.Errorf("the header's kid is %s, which is not a public key in base64url", names.Quote(string(h.Key)))
	}
	name, trusted := t.Keys[h.Key]
	request := message[end+1:]
	switch {
	case !trusted:
		return Verified{}, &UntrustedError{h.Key}
	case h.Target != target:
		return Verified{}, fmt.Errorf("the command was signed for %s, and sent to %q", names.Quote(h.Target), target)
	case !ed25519.Verify(public, signingInput(protected, request), signature):
		return Verified{}, errors.New("the signature does not fit the message: a byte has changed, or another key made it")
	}
	return Verified{request, h.Key.Label(name), time.UnixMicro(int64(math.Round(h.Signed * 1e6))).UTC()}, nil
}

// parseHeader goes by exact names, as json.Unmarshal into a struct would not. Of a
// repeated name the last counts, and unknown ones are passed over, as RFC 7515 has it.
func parseHeader(protected []byte) (h header, _ error) {
	var members map[string]json.RawMessage
	if text, err := decode(string(protected)); err != nil || json.Unmarshal(text, &members) != nil {
		return h, errors.New("the header is not a JSON object in base64url")
	}
	has := func(name string, field any) bool { return json.Unmarshal(members[name], field) == nil }
	wrong := func(name, want string) error { return fmt.Errorf("the header's %s must be %s", name, want) }
	switch {
	// RFC 9864 gives the same algorithm a second name.
	case !has("alg", &h.Algorithm) || h.Algorithm != algorithm && h.Algorithm != "Ed25519":
		return h, wrong("alg", `"EdDSA"`)
	case string(members["b64"]) != "false":
		return h, wrong("b64", "false")
	case !has("crit", &h.Critical) || !slices.Equal(h.Critical, []string{"b64"}):
		return h, wrong("crit", `["b64"]`)
	case !has("kid", &h.Key):
		return h, wrong("kid", "the public key")
	case !has("aud", &h.Target):
		return h, wrong("aud", `the device's name, or "@" and the group's`)
	case !has("iat", &h.Signed) || h.Signed < 1 || h.Signed > latestSigning:
		return h, wrong("iat", "the time of signing, in Unix seconds")
	}
	return h, nil
}
