package config

import "time"

// MQTT is the [mqtt] table.
type MQTT struct {
	Broker          string            `toml:"broker"`
	Username        string            `toml:"username"`
	Password        string            `toml:"password"`
	PasswordEnv     string            `toml:"password_env"`
	CAFile          string            `toml:"ca_file"`
	CertFile        string            `toml:"cert_file"`
	KeyFile         string            `toml:"key_file"`
	KeepAlive       time.Duration     `toml:"keep_alive"`
	ReconnectSpread *time.Duration    `toml:"reconnect_spread"`
	Progress        string            `toml:"progress"`
	MaxMessage      int               `toml:"max_message_bytes"`
	Listen          string            `toml:"listen"`
	Users           map[string]string `toml:"users"`
}

// On reports whether there is a broker to use.
func (m MQTT) On() bool { return m.Broker != "" || m.Listen != "" }

func (c *Config) checkMQTT() error {
	switch m := c.MQTT; {
	case m.Broker != "" && m.Listen != "":
		return c.Faultf("mqtt.listen", "keep broker to use another broker, or listen to be one", "[mqtt] has both broker and listen")
	case m.Password != "" && m.PasswordEnv != "":
		return c.Faultf("mqtt.password_env", "keep one of them", "[mqtt] has both password and password_env")
	case len(m.Users) > 0 && m.Listen == "":
		return c.Faultf("mqtt.users", "to log in to another broker, set username and password under [mqtt]",
			"[mqtt.users] is for edgeclaw's own broker, and listen is not set")
	case m.Listen != "" && m.Username+m.Password+m.PasswordEnv+m.CAFile+m.CertFile+m.KeyFile != "":
		return c.Faultf("mqtt.listen", "edgeclaw's own broker has no TLS, and takes its logins from [mqtt.users]",
			"[mqtt] has listen beside a login or TLS file, which only broker uses")
	}
	return c.checkVariable("mqtt.password_env", c.MQTT.PasswordEnv)
}
