package app

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestModelFaultsNameTheirLine(t *testing.T) {
	const first = "[model]\nbase_url = 'http://127.0.0.1/v1'\nname = 'm'\n"
	for text, want := range map[string]string{
		"[model]\nprovider = 'antropic'":                              "line 2: provider cannot be",
		"[model]\nprovider = 'anthropic'":                             "no name",
		first + "temperature = 'low'":                                 "line 4: temperature must be a number",
		first + "temperature = nan":                                   "line 4: the model's temperature is out of range",
		first + "temperature = 1.5\nprovider = 'anthropic'":           "use 0 to 1",
		first + "retries = 11":                                        "line 4: retries",
		first + "[model.fallback]\nname = 'n'":                        "line 4: [model.fallback] has a name but no base_url",
		first + "[model.fallback]\nname = 'n'\nbase_url = 'host'":     "under [model.fallback]",
		first + "[model.fallback.fallback]":                           "unknown key",
		"[model.fallback]\nname = 'n'\nbase_url = 'http://127.0.0.1'": "no model of its own",
	} {
		if _, err := load(t, text, Options{}); err == nil || !strings.Contains(err.Error()+tools.AsError(err).Hint, want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAnthropicNeedsOnlyANameAndItsKey(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	app, err := load(t, "[model]\nprovider = 'anthropic'\nname = 'm'", Options{})
	testenv.Must(t, err)
	model, err := app.newModel(app.config, "model", app.config.Model)
	testenv.Must(t, err)
	unusable, ok := model.(unusableModel) // so that no request can leave this host
	if !ok {
		t.Fatalf("with no key, the model is a %T", model)
	}
	if _, err := unusable.Complete(t.Context(), agent.Request{}); !strings.Contains(err.Error(), "ANTHROPIC_API_KEY, is not set") {
		t.Errorf("got %v", err)
	}
}

func TestCommandsGetNoModelsKey(t *testing.T) {
	for _, name := range []string{"FIRST", "SECOND", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"} {
		t.Setenv(name, "sk-leak")
	}
	app, err := load(t, "model.api_key_env = 'FIRST'\nmodel.fallback.api_key_env = 'SECOND'", Options{})
	testenv.Must(t, err)
	if got := strings.Join(app.config.Environ(), " "); strings.Contains(got, "sk-leak") || !strings.Contains(got, "PATH=") {
		t.Error("a key is in the environment, or nothing is")
	}
}
