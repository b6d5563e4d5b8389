package mcp

import (
	"encoding/base64"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// secrets are the values that a server was given, and must not hand on.
type secrets struct{ mask.Set }

// expand fills in each ${NAME} of a setting's value. A value that is written out counts
// as a secret too if the setting's name says so.
func (s *secrets) expand(setting, text string) (string, error) {
	var filled strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		filled.WriteString(before)
		if !opened {
			break
		}
		name, after, closed := strings.Cut(rest, "}")
		if name = strings.TrimPrefix(name, "env:"); !closed || names.CheckDevice(name) != nil {
			return "", tools.Errorf(tools.Unavailable, "its %s has a ${ that names no variable", setting).WithHint("write it as ${NAME}")
		}
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			return "", tools.Errorf(tools.Unavailable, "its %s needs the variable %s, which is not set", setting, name).
				WithHint("set it in the environment that edgeclaw starts in")
		}
		if !slices.Contains([]string{"HOME", "PATH", "USER", "LOGNAME", "LANG", "TZ"}, name) {
			s.Add(value)
		}
		filled.WriteString(value)
		text = after
	}
	if words := strings.Fields(filled.String()); names.IsCredential(setting) && len(words) > 0 {
		s.Add(words[len(words)-1]) // past a scheme such as Bearer
	}
	return filled.String(), nil
}

// addLogin takes the secrets that are written into a URL.
func (s *secrets) addLogin(address *url.URL) {
	password, _ := address.User.Password()
	if s.Add(password); address.User != nil { // net/http sends it as a header
		s.Add(base64.StdEncoding.EncodeToString([]byte(address.User.Username() + ":" + password)))
	}
	for name, values := range address.Query() {
		if names.IsCredential(name) {
			s.Add(values[0])
		}
	}
}
