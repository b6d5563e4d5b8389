package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// FileName is the operator's own key, in edgeclaw's home.
const FileName = "signing.key"

const (
	pemType    = "PRIVATE KEY"
	maxKeyFile = 64 << 10
)

// Key is an operator's private key.
type Key struct{ private ed25519.PrivateKey }

// Public is a public key as the config and a header spell it: 43 characters of base64url.
type Public string

// Public is what a device needs to trust k.
func (k *Key) Public() Public { return Public(encode(k.private[ed25519.SeedSize:])) }

// Create makes a key and saves it for its owner alone. If the file exists, the error is [os.ErrExist].
func Create(path string) (*Key, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(pem.Encode(file, &pem.Block{Type: pemType, Bytes: der}), file.Sync(), file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close()) // not every file system can
	}
	return &Key{private}, nil
}

// Load reads an Ed25519 key in PKCS #8 PEM. If there is no file, the error is [os.ErrNotExist].
func Load(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return nil, err
	}
	key, err := parseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return key, nil
}

func parseKey(text []byte) (*Key, error) {
	if len(text) > maxKeyFile {
		return nil, fmt.Errorf("is over %d KiB, and so is no key", maxKeyFile>>10)
	}
	block, _ := pem.Decode(bytes.TrimSpace(plaintext.Clean(text)))
	switch {
	case block == nil:
		return nil, errors.New("is not a whole PEM file")
	case block.Type == "ENCRYPTED "+pemType:
		return nil, errors.New("has a passphrase, which openssl pkey -in FILE -out NEW takes off")
	case block.Type != pemType:
		return nil, fmt.Errorf("holds %.40q, not %q", block.Type, pemType)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	private, isEd25519 := parsed.(ed25519.PrivateKey)
	if err != nil || !isEd25519 {
		return nil, errors.New("is damaged, or is not an Ed25519 key")
	}
	return &Key{private}, nil
}

// ParsePublic takes a key in either base64 alphabet: bare, or as openssl pkey -pubout prints it.
func ParsePublic(text string) (Public, error) {
	if strings.Contains(text, pemType) {
		return "", errors.New("is a private key, which must stay with its owner")
	}
	text = strings.NewReplacer("-----BEGIN PUBLIC KEY-----", "", "-----END PUBLIC KEY-----", "", "+", "-", "/", "_", "=", "").Replace(text)
	raw, err := decode(strings.Join(strings.Fields(text), ""))
	if wrapped, _ := x509.ParsePKIXPublicKey(raw); wrapped != nil {
		raw, _ = wrapped.(ed25519.PublicKey)
	}
	if err != nil || len(raw) != ed25519.PublicKeySize {
		return "", errors.New("is not an Ed25519 public key")
	}
	if isWeak(raw) {
		return "", errors.New("is a placeholder, for which anyone can sign")
	}
	return Public(encode(raw)), nil
}

func encode(raw []byte) string { return base64.RawURLEncoding.EncodeToString(raw) }

func decode(text string) ([]byte, error) { return base64.RawURLEncoding.Strict().DecodeString(text) }
