package config

import (
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// Secret reads the environment variable that key names, if it names one.
func (c *Config) Secret(key, variable string) (string, error) {
	secret := strings.TrimSpace(os.Getenv(variable))
	if variable != "" && secret == "" {
		return "", c.Faultf(key, "set it in the environment that edgeclaw starts in", "the variable that %s names is not set", key)
	}
	return secret, nil
}

// Environ is this process's environment without the variables that hold its secrets.
func (c *Config) Environ() []string {
	secrets := []string{WebhookVariable, PushoverTokenVariable, PushoverUserVariable, anthropicVariable}
	for _, vendor := range vendors() {
		secrets = append(secrets, vendor.APIKeyEnv)
	}
	secrets = appendVariables(secrets, reflect.ValueOf(c))
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(secrets, name)
	})
}

// appendVariables finds every key that ends in _env, so that a new one cannot be forgotten.
func appendVariables(found []string, value reflect.Value) []string {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			found = appendVariables(found, item)
		}
	case reflect.Struct:
		for field, item := range value.Fields() {
			if strings.HasSuffix(field.Tag.Get("toml"), "_env") {
				found = append(found, item.String())
			} else if field.IsExported() {
				found = appendVariables(found, item)
			}
		}
	}
	return found
}

// checkSecret is for a key that has a twin with _env.
func (c *Config) checkSecret(key, value, variable string) error {
	if value != "" && variable != "" {
		return c.Faultf(key+"_env", "keep one of them", "both %s and %s_env are set", key, lastPart(key))
	}
	if hasControl(value) {
		return c.Faultf(key, "write it on one line", "%s has a control character", key)
	}
	return c.checkVariable(key+"_env", variable)
}

// checkVariable does not quote the value, since a wrong one is often the secret.
func (c *Config) checkVariable(key, name string) error {
	if name == "" || names.CheckDevice(name) == nil && !strings.Contains(name, "-") {
		return nil
	}
	return c.Faultf(key, "put the secret in an environment variable, and its name here, with no $", "%s is not a variable's name", key)
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}
