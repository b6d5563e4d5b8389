package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The outcomes of a part.
const (
	partWorks     = "works"
	partFailed    = "failed"
	partUntried   = "untried"
	partSkipped   = "skipped"
	partUnchanged = "unchanged"
)

// serverPart is a table of the config that names a server.
type serverPart struct {
	table, title string
	ask          func(context.Context)
	// settings are none for a part that is skipped.
	settings func() []config.Setting
	try      func(context.Context, *config.Config) (warnings []string, _ error)
}

// settle asks and tries until the part works, is kept anyway or is skipped.
func (s *setup) settle(ctx context.Context, part serverPart) (outcome string, _ error) {
	if s.draft.base.Has(part.table) {
		s.say("\n[%s] is in the config already, and stays as it is.", part.table)
		return partUnchanged, nil
	}
	s.say("")
	before := *s.draft
	for ask := s.asker != nil && len(part.settings()) == 0; ; ask = true {
		if ask {
			part.ask(ctx)
		}
		if s.gone(ctx) {
			return "", errLeft
		}
		if len(part.settings()) == 0 {
			return partSkipped, nil
		}
		choices := []string{"again", "skip"} // what does not load cannot be kept
		err := s.draft.add("["+part.table+"]", part.settings())
		if err == nil && s.noTry {
			return partUntried, nil
		} else if err == nil {
			choices, err = []string{"again", "keep", "skip"}, s.try(ctx, part)
		}
		switch {
		case s.gone(ctx):
			return "", errLeft
		case err == nil:
			s.say("  It works.")
			return partWorks, nil
		case s.asker == nil:
			return "", err
		}
		s.sayWhy(err)
		choice := s.asker.choose(ctx, "What now?", choices...)
		if choice == "keep" {
			return partFailed, nil
		}
		if *s.draft = before; choice == "skip" {
			return partSkipped, nil
		}
	}
}

func (s *setup) try(ctx context.Context, part serverPart) error {
	try := func(ctx context.Context) error {
		warnings, err := part.try(ctx, s.draft.loaded)
		s.note(warnings...)
		return s.draft.withoutLine(err)
	}
	if s.asker != nil {
		s.say("Trying the %s...", part.title)
		return s.asker.during(ctx, try)
	}
	if err := try(ctx); err != nil {
		failure := tools.AsError(err)
		return tools.Errorf(tools.Unavailable, "the %s failed: %s", part.title, failure.Message).
			WithHint("%s", strings.TrimPrefix(failure.Hint+"; --no-try writes the config anyway", "; "))
	}
	return nil
}

// textSettings pairs keys with values, and leaves out the empty ones.
func textSettings(pairs ...string) (settings []config.Setting) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			settings = append(settings, config.Setting{Key: pairs[i], Value: pairs[i+1]})
		}
	}
	return settings
}

type brokerAnswers struct{ url, listen, username, password, passwordEnv, caFile, certFile, keyFile string }

func (s *setup) addBroker(ctx context.Context) (err error) {
	b := &s.broker
	if *b != (brokerAnswers{}) && b.url+b.listen == "" {
		return usagef("a login or TLS file was given, but no broker").WithHint("add --broker URL")
	}
	s.result.Broker, err = s.settle(ctx, serverPart{table: "mqtt", title: "broker", ask: s.askBroker, try: s.tryBroker, settings: func() []config.Setting {
		return textSettings("broker", b.url, "listen", b.listen, "username", b.username, "password", b.password, "password_env", b.passwordEnv,
			"ca_file", absolute(b.caFile), "cert_file", absolute(b.certFile), "key_file", absolute(b.keyFile))
	}})
	if s.result.Broker != partSkipped && b.passwordEnv != "" {
		s.noteVariable("the broker's password", b.passwordEnv)
	}
	return err
}

func (s *setup) noteVariable(secret, variable string) {
	s.note(secret + " is not stored, so edgeclaw needs " + variable + ": " + s.draft.base.Home.Advice("set it in the environment that edgeclaw starts in"))
}

func (s *setup) tryBroker(ctx context.Context, settings *config.Config) (warnings []string, _ error) {
	m, home := settings.MQTT, settings.Home
	if err := cmp.Or(home.CheckReach(m.CAFile), home.CheckReach(m.CertFile), home.CheckReach(m.KeyFile)); err != nil {
		return nil, err
	}
	// A daemon on the config that is being replaced still has its port.
	if old, err := config.Parse(home, settings.Path, s.draft.old.Text); err == nil && m.Listen != "" && m.Listen == old.MQTT.Listen {
		if _, running := daemonOn(settings.Home, settings.Path); running {
			return nil, nil
		}
	}
	return app.TryBroker(ctx, settings)
}

func (s *setup) askBroker(ctx context.Context) {
	was, b := s.broker, &s.broker
	if strings.Contains(was.url, "@") { // it may hold a password
		was.url = ""
	}
	s.say("An MQTT broker lets other programs command this device. Give its URL, such as tcp://hub.lan:1883\n" +
		"or tls://hub.lan, or \"own\" for edgeclaw to be the broker for programs on this host.")
	*b = brokerAnswers{url: s.asker.ask(ctx, "Broker", was.url)}
	if strings.EqualFold(b.url, "own") {
		*b = brokerAnswers{listen: s.asker.ask(ctx, "Listen on", "127.0.0.1:1883")}
	}
	if b.url == "" {
		return
	}
	if b.username = s.asker.ask(ctx, "User name, if it wants one", was.username); b.username != "" {
		if b.password = s.asker.askSecret(ctx, "Password"); b.password == "" {
			b.passwordEnv = was.passwordEnv
		}
	}
	switch scheme, _, _ := strings.Cut(strings.ToLower(b.url), "://"); scheme {
	case "tls", "ssl", "mqtts", "wss":
		b.caFile = s.asker.ask(ctx, "CA file, if its certificate is not a public one", was.caFile)
		if b.certFile = s.asker.ask(ctx, "This device's certificate file, if it wants one", was.certFile); b.certFile != "" {
			b.keyFile = s.asker.ask(ctx, "Its key file, if the key is not in the same", was.keyFile)
		}
	}
}

func readPassword(ctx context.Context, path string) (string, error) {
	if path == "-" && term.IsTerminal(int(os.Stdin.Fd())) {
		return "", usagef("a password typed here would be shown").WithHint("pipe it in, or leave out the broker's flags to be asked")
	}
	text, err := untilDone(ctx, func() (_ []byte, err error) {
		file := os.Stdin
		if path != "-" {
			if file, err = os.Open(path); err != nil {
				return nil, err
			}
			defer file.Close()
		}
		return io.ReadAll(io.LimitReader(file, 4*maxAnswer))
	})
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		err = failure.Err // the path may be the password, given by mistake
	}
	if err != nil {
		return "", usagef("--password-file cannot be read: %v", err).WithHint("give the path of a file that holds the password")
	}
	password := strings.Trim(string(plaintext.Clean(text)), "\n")
	if password == "" || strings.Contains(password, "\n") {
		return "", usagef("--password-file does not hold one line").WithHint("put the password in it, and nothing else")
	}
	return password, nil
}

// addName asks only where the name matters.
func (s *setup) addName(ctx context.Context) error {
	if s.asker == nil || s.name != "" || s.draft.base.Has("device") || s.result.Broker == partSkipped || s.result.Broker == partUnchanged {
		return nil
	}
	for {
		name := s.asker.ask(ctx, "This device's name in topics, which no other may have", s.draft.loaded.Device)
		if s.gone(ctx) {
			return errLeft
		}
		err := s.draft.setName(name)
		if err == nil {
			return nil
		}
		s.sayWhy(err)
	}
}

type modelAnswers struct{ provider, url, name, keyEnv string }

func (s *setup) addModel(ctx context.Context) (err error) {
	m := &s.model
	if *m != (modelAnswers{}) && m.name == "" {
		return usagef("a model's server or key was given, but not its name").WithHint("add --model NAME")
	}
	s.result.Model, err = s.settle(ctx, serverPart{table: "model", title: "model", ask: s.askModel, try: s.tryModel, settings: func() []config.Setting {
		return textSettings("provider", m.provider, "base_url", m.url, "name", m.name, "api_key_env", m.keyEnv)
	}})
	if variable := s.keyVariable(); variable != "" && s.result.Model != partSkipped {
		s.noteVariable("the model's key", variable)
	}
	return err
}

func (s *setup) keyVariable() string {
	if m := s.model; m.keyEnv == "" && m.url == "" && strings.EqualFold(m.provider, "anthropic") {
		return "ANTHROPIC_API_KEY"
	}
	return s.model.keyEnv
}

func (s *setup) askModel(ctx context.Context) {
	was, m := s.model, &s.model
	s.say("A model lets you ask in plain words. Give the URL of a server with OpenAI's API, such as\n" +
		"http://127.0.0.1:11434/v1 for Ollama, or \"anthropic\" for Anthropic's service.")
	if was.url == "" {
		was.url = was.provider
	}
	*m = modelAnswers{url: s.asker.ask(ctx, "Model server", was.url)}
	switch {
	case m.url == "":
		return
	case strings.EqualFold(m.url, "anthropic"):
		*m = modelAnswers{provider: "anthropic"}
	case m.url == was.url:
		m.provider = was.provider
	}
	if m.name = s.asker.ask(ctx, "Model name", was.name); m.url != "" {
		if m.url != was.url || !isVariable(was.keyEnv) { // a key is for one server
			was.keyEnv = ""
		}
		m.keyEnv = s.asker.ask(ctx, "Name of the variable that holds its key, if it wants one", was.keyEnv)
	}
	if s.typedKey = ""; !s.noTry && isVariable(s.keyVariable()) && os.Getenv(s.keyVariable()) == "" {
		s.typedKey = s.asker.askSecret(ctx, "The key's variable is not set. The key, for this try only")
	}
}

// isVariable is false for most keys that are pasted in place of their variable's name.
func isVariable(name string) bool { return regexp.MustCompile(`^\w+$`).MatchString(name) }

func (s *setup) tryModel(ctx context.Context, settings *config.Config) (warnings []string, _ error) {
	if s.typedKey != "" {
		if err := os.Setenv(s.keyVariable(), s.typedKey); err != nil {
			return nil, err
		}
		defer os.Unsetenv(s.keyVariable())
	}
	return app.TryModel(ctx, settings)
}
