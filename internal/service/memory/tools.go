package memory

import (
	"strings"
	"time"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The limits on arguments, in bytes. They are not in the schemas, of which two go with
// every request to the model.
const (
	maxKey      = 256
	maxCategory = 64
	maxValue    = 16 << 10
	maxQuery    = 1 << 10

	defaultCategory = "core"
)

// Tools are memory_store, memory_recall, memory_forget, memory_list and memory_reindex.
func (s *Service) Tools() []*tools.Tool {
	read, write := []tools.Class{tools.Read}, []tools.Class{tools.Write}
	return []*tools.Tool{
		tools.New(tools.Spec[storeArgs]{
			Name: "memory_store", Description: "Remember a fact under a short key.", Risk: write, Screen: screen[storeArgs],
			Aliases: []tools.Alias{{Name: "rune@memory-store", Adapt: quoteAnyValue}}, Adapt: quoteValue,
		}, s.put),
		tools.New(tools.Spec[recallArgs]{
			Name: "memory_recall", Description: "Find remembered facts, by query or key.", Risk: read, Screen: screen[recallArgs],
			Aliases: []tools.Alias{{Name: "rune@memory-recall"}},
		}, s.recall),
		tools.New(tools.Spec[forgetArgs]{
			Name: "memory_forget", Description: "Delete a remembered fact.", Risk: write, Screen: screen[forgetArgs],
		}, s.forget),
		tools.New(tools.Spec[listArgs]{
			Name: "memory_list", Description: "List the keys of remembered facts.", Risk: read,
			Aliases: []tools.Alias{{Name: "rune@memory-list"}},
		}, s.list),
		tools.New(tools.Spec[reindexArgs]{
			Name: "memory_reindex", Description: "Make the vectors that memories lack.", Risk: []tools.Class{tools.Write, tools.Net},
			Timeout: 12 * time.Hour, HideFromModel: true, Available: s.embeds,
			Screen: func(who tools.Principal, _ reindexArgs) error {
				if isUser(who) {
					return nil
				}
				return tools.Errorf(tools.Denied, "memory_reindex is for the host's user").WithHint("the daemon makes missing vectors by itself")
			},
		}, s.reindex),
	}
}

func (s *Service) embeds() error {
	if s.endpoint.Load().Embedder == nil {
		return tools.Errorf(tools.Unavailable, "there is no embedding model").WithHint("set base_url and name under [memory.embedding] in config.toml")
	}
	return nil
}

func screen[A interface{ check() error }](_ tools.Principal, args A) error { return args.check() }

// quoteValue lets a value be any JSON but null, which counts as left out.
func quoteValue(args map[string]any) error {
	for name, value := range args {
		if _, isText := value.(string); !isText && value != nil && (strings.EqualFold(name, "value") || strings.EqualFold(name, "content")) {
			args[name], args["json"] = string(jsontext.Of(value)), true
		}
	}
	return nil
}

// quoteAnyValue is for Rune, to which null and "" are values too.
func quoteAnyValue(args map[string]any) error {
	if value, given := args["value"]; given && (value == nil || value == "") {
		args["value"], args["json"] = string(jsontext.Of(value)), true
	}
	return nil
}

func tidy(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

func checkSize(what, text string, most int) error {
	if len(text) > most {
		return tools.Errorf(tools.TooLarge, "the %s is %d bytes, and the limit is %d", what, len(text), most).
			WithHint("shorten it; a long text belongs in a workspace file")
	}
	return nil
}

func checkName(what, name string, most int) error {
	if name = tidy(name); name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return tools.Errorf(tools.InvalidArgs, "the %s must be one line of text", what).WithHint("use a short name, such as pump_relay")
	}
	return checkSize(what, name, most)
}
