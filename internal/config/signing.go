package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/signature"
)

const maxKeys = 64

// Signing is the [signing] table: whose signed commands this device takes.
type Signing struct {
	// Required refuses every command over MQTT that is not signed.
	Required bool                  `toml:"required"`
	Keys     map[string]SigningKey `toml:"keys"`
}

// SigningKey is one [signing.keys.NAME] table.
type SigningKey struct {
	PublicKey string `toml:"public_key"`
	Rules
}

// Names are the keys' names, in order.
func (s Signing) Names() []string { return slices.Sorted(maps.Keys(s.Keys)) }

// Trust checks the [signing] table, and returns what it says. To require signatures and
// list no key is no fault: taking out the last key must revoke it, and not be refused.
func (c *Config) Trust() (signature.Trust, error) {
	const paste = "paste the lines that `edgeclaw keys show` prints on the operator's machine"
	trust := signature.Trust{Required: c.Signing.Required, Keys: map[signature.Public]string{}}
	inOrder := c.Signing.Names()
	for i, name := range inOrder {
		table := "signing.keys." + name
		public, err := signature.ParsePublic(c.Signing.Keys[name].PublicKey)
		switch {
		case i == maxKeys:
			return trust, c.Faultf(table, "take out those that are not used", "there are more than %d keys", maxKeys)
		case names.CheckDevice(name) != nil:
			return trust, c.Faultf(table, "write it as [signing.keys.alice]", "%v", names.CheckDevice(name))
		case slices.ContainsFunc(inOrder[:i], func(other string) bool { return strings.EqualFold(other, name) }):
			return trust, c.Faultf(table, "give each its own name", "two keys are named %q", name)
		case c.Signing.Keys[name].PublicKey == "":
			return trust, c.Faultf(table, paste, "[%s] has no public_key", table)
		case err != nil:
			return trust, c.Faultf(table+".public_key", paste, "public_key %v", err)
		case trust.Keys[public] != "":
			return trust, c.Faultf(table+".public_key", "keep one of them: a key has one policy", "%s and %s are the same key", trust.Keys[public], name)
		}
		trust.Keys[public] = name
	}
	return trust, nil
}

// SigningKeyFile is where this host's own private key is, or would be.
func (c *Config) SigningKeyFile() string {
	path := c.Fleet.SigningKey
	c.resolve(&path)
	return cmp.Or(path, filepath.Join(string(c.Home), signature.FileName))
}

// OperatorKeyFiles are the private keys with which this host commands others. One may be "".
func (c *Config) OperatorKeyFiles() []string {
	login := cmp.Or(c.Fleet.KeyFile, c.Fleet.CertFile)
	c.resolve(&login)
	return []string{c.SigningKeyFile(), login}
}
