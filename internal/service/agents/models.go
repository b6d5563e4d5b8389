package agents

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// model finds one of the config's models, by its own name or by that of the delegate
// that uses it. The main one is nil.
func (s Settings) model(name string) (agent.Model, error) {
	switch {
	case name == "" && s.MainModel == "":
		return nil, noModel()
	case name == "" || strings.EqualFold(name, s.MainModel):
		return nil, nil
	}
	known := []string{s.MainModel}
	for _, d := range s.Delegates {
		if strings.EqualFold(name, d.Name) || strings.EqualFold(name, d.ModelName) {
			return d.Model, nil
		}
		known = append(known, d.ModelName)
	}
	slices.Sort(known)
	known = slices.DeleteFunc(slices.Compact(known), func(name string) bool { return name == "" })
	return nil, tools.Errorf(tools.NotFound, "the config has no model named %s", names.Quote(name)).
		WithHint("%s", names.Suggest(name, known))
}

func (s Settings) anyModel() error {
	if s.MainModel == "" && len(s.Delegates) == 0 {
		return noModel()
	}
	return nil
}

func noModel() error {
	return tools.Errorf(tools.Unavailable, "no main model is configured").
		WithHint("under [model] in config.toml, set base_url and name")
}
