package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/signature"
)

// Fleet is the [fleet] table: how this host commands other devices.
type Fleet struct {
	Broker      string        `toml:"broker"`
	Username    string        `toml:"username"`
	Password    string        `toml:"password"`
	PasswordEnv string        `toml:"password_env"`
	CAFile      string        `toml:"ca_file"`
	CertFile    string        `toml:"cert_file"`
	KeyFile     string        `toml:"key_file"`
	SigningKey  string        `toml:"signing_key"`
	ChunkBytes  int           `toml:"chunk_bytes"`
	InFlight    int           `toml:"in_flight"`
	Timeout     time.Duration `toml:"timeout"`
}

// Operator is [fleet] as it is used: checked, with its password read, its paths
// whole and its broker filled in from [mqtt]. SigningKey is "" if there is no key.
func (c *Config) Operator() (Fleet, error) {
	f := c.Fleet
	c.resolve(&f.CAFile, &f.CertFile, &f.KeyFile, &f.SigningKey)
	if f.Broker == "" {
		f.Broker, f.CAFile = cmp.Or(c.MQTT.Broker, ownBroker(c.MQTT.Listen)), cmp.Or(f.CAFile, c.MQTT.CAFile)
	}
	if f.SigningKey == "" && !c.Has("fleet.signing_key") {
		usual := filepath.Join(string(c.Home), signature.FileName)
		if _, err := os.Lstat(usual); !errors.Is(err, fs.ErrNotExist) {
			f.SigningKey = usual
		}
	}
	if err := c.checkOperator(f); err != nil {
		return Fleet{}, err
	}
	password, err := c.Secret("fleet.password_env", f.PasswordEnv)
	f.Password = cmp.Or(password, f.Password)
	return f, err
}

func (c *Config) checkOperator(f Fleet) error {
	const ownLogin = "give the operator a login of its own: a broker may allow one connection for each, and would throw the daemon off and drop its commands"
	sameBroker := f.Broker == c.MQTT.Broker
	switch {
	case f.Broker == "":
		return c.Faultf("fleet", "add to "+c.Path+":\n[fleet]\nbroker = \"tcp://HOST:1883\"", "there is no broker by which to reach other devices")
	case f.Password != "" && f.PasswordEnv != "":
		return c.Faultf("fleet.password_env", "keep one of them", "[fleet] has both password and password_env")
	case sameBroker && f.Username != "" && f.Username == c.MQTT.Username:
		return c.Faultf("fleet.username", ownLogin, "[fleet] has the same username as [mqtt]")
	case sameBroker && f.CertFile != "" && f.CertFile == c.MQTT.CertFile:
		return c.Faultf("fleet.cert_file", ownLogin, "[fleet] has the same certificate as [mqtt]")
	}
	return cmp.Or(c.CheckTime("fleet.timeout", f.Timeout, time.Second, 24*time.Hour), c.checkVariable("fleet.password_env", f.PasswordEnv))
}

// ownBroker is the URL by which this host reaches the embedded broker, or "".
func ownBroker(listen string) string {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return ""
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "tcp://" + net.JoinHostPort(host, port)
}
