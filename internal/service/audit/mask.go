package audit

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

const hidden = "***"

// maskLogins hides the logins of URLs and proxies, and headers that carry a credential.
// It goes by shape and not by tool, because jobs and workflows hold other tools' arguments.
func maskLogins(args json.RawMessage) json.RawMessage {
	if !bytes.Contains(args, []byte("@")) && !bytes.Contains(args, []byte(`"headers"`)) {
		return args
	}
	var value any
	if jsontext.Decode(args, &value) != nil {
		return args
	}
	return jsontext.Of(mask("", value))
}

func mask(key string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, inner := range v {
			if key == "headers" && names.IsCredential(name) {
				v[name] = hidden
			} else {
				v[name] = mask(name, inner)
			}
		}
	case []any:
		for i, inner := range v {
			v[i] = mask(key, inner)
		}
	case string:
		// A proxy may have no scheme, and a password that no URL would allow.
		if at := strings.LastIndex(v, "@"); at >= 0 && strings.HasSuffix(key, "_proxy") {
			return hidden + v[at:]
		}
		return maskURLs(v)
	}
	return value
}

func maskURLs(text string) string {
	var masked strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		if !found && masked.Len() == 0 {
			return text
		} else if !found {
			return masked.String() + text
		}
		masked.WriteString(before + "://")
		authority := rest[:strings.IndexAny(rest[:min(len(rest), 1024)]+"/", "/?# \t\r\n")]
		if at := strings.LastIndex(authority, "@"); at >= 0 {
			masked.WriteString(hidden)
			rest = rest[at:]
		}
		text = rest
	}
}
