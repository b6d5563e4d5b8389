// Package signature signs commands and verifies them.
//
// A signed message is a JSON Web Signature with Ed25519 and a detached, unencoded
// payload (RFC 7515, 8037 and 7797), then a line feed, then the request's bytes.
package signature

import (
	"crypto/ed25519"
	"encoding/json"
	"slices"
	"time"
)

const (
	algorithm = "EdDSA"
	// MaxLifetime is how long after its signing a request may expire.
	MaxLifetime = 24 * time.Hour
)

type header struct {
	Algorithm string   `json:"alg"`
	Encoded   bool     `json:"b64"`
	Critical  []string `json:"crit"`
	Key       Public   `json:"kid"`
	Target    string   `json:"aud"`
	Signed    float64  `json:"iat"`
}

// Sign returns the message for the cmd topic of target, which is a device or "@group".
// The request must have an id, and expire within [MaxLifetime]. A device acts on a
// signature once, so sign again for each sending.
func (k *Key) Sign(target string, request []byte) []byte {
	return k.SignAt(time.Now(), target, request)
}

// SignAt is [Key.Sign] by another clock.
func (k *Key) SignAt(now time.Time, target string, request []byte) []byte {
	fields, _ := json.Marshal(header{ // it has only text and a finite number
		Algorithm: algorithm, Critical: []string{"b64"}, Key: k.Public(), Target: target, Signed: float64(now.UnixMicro()) / 1e6,
	})
	protected := []byte(encode(fields))
	signature := ed25519.Sign(k.private, signingInput(protected, request))
	return slices.Concat(protected, []byte(".."+encode(signature)+"\n"), request)
}

func signingInput(protected, request []byte) []byte {
	return slices.Concat(protected, []byte("."), request)
}
