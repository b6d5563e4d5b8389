package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

// initFlags are the answers that were given on the command line.
type initFlags struct {
	name                          string
	boards                        []string
	broker                        brokerAnswers
	model                         modelAnswers
	passwordFile                  string
	yes, noBoards, noTry, replace bool
}

func (c *cli) initCommand() *cobra.Command {
	var given initFlags
	command := &cobra.Command{
		Use: "init", Short: "Find the boards, ask for a broker and a model, and write the config", Args: takes(0, 0),
		Long: "Find the boards, ask for a broker and a model, try each answer, and write the config.\n" +
			"A part that has flags is not asked for. With --yes or no terminal, nothing is.\n" +
			"A config that is there already keeps all that it has.",
		Example: `  edgeclaw init
  edgeclaw init --yes --name shed --broker tls://hub.lan --username shed --password-file secret
  edgeclaw init --yes --board pump=arduino-nano@1-1.3 --model-url http://127.0.0.1:11434/v1 --model qwen3:4b`,
		RunE: func(command *cobra.Command, _ []string) error { return c.runInit(command.Context(), given) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&given.yes, "yes", "y", false, "ask nothing: add the boards that USB names, and skip what has no flags")
	flags.StringVar(&given.name, "name", "", "this device's `NAME` in MQTT topics (default: the host's)")
	flags.StringArrayVar(&given.boards, "board", nil, "add this board, as `[NAME=]KIND[@PATH|@SOCKET]`, and no others; may be repeated")
	flags.BoolVar(&given.noBoards, "no-boards", false, "add no board")
	flags.StringVar(&given.broker.url, "broker", "", "the MQTT broker's `URL`, such as tcp://hub.lan:1883")
	flags.StringVar(&given.broker.listen, "listen", "", "be the broker, on this loopback `HOST:PORT`")
	flags.StringVar(&given.broker.username, "username", "", "the `USER` at the broker")
	flags.StringVar(&given.passwordFile, "password-file", "", "copy the broker's password from this `FILE`, or - for a pipe")
	flags.StringVar(&given.broker.passwordEnv, "password-env", "", "the `VARIABLE` that holds the broker's password whenever edgeclaw runs")
	flags.StringVar(&given.broker.caFile, "ca-file", "", "the `FILE` of the authority that signed the broker's certificate")
	flags.StringVar(&given.broker.certFile, "cert-file", "", "the `FILE` of this device's certificate")
	flags.StringVar(&given.broker.keyFile, "key-file", "", "the `FILE` of that certificate's key")
	flags.StringVar(&given.model.name, "model", "", "the model's `NAME`")
	flags.StringVar(&given.model.url, "model-url", "", "the `URL` where its server's API starts")
	flags.StringVar(&given.model.provider, "provider", "", "the server's `PROTOCOL`: openai (the default) or anthropic")
	flags.StringVar(&given.model.keyEnv, "api-key-env", "", "the `VARIABLE` that holds the model's key")
	flags.BoolVar(&given.noTry, "no-try", false, "contact neither broker nor model")
	flags.BoolVar(&given.replace, "replace", false, "start afresh, and keep the old config beside the new one")
	command.MarkFlagsMutuallyExclusive("board", "no-boards")
	command.MarkFlagsMutuallyExclusive("broker", "listen")
	command.MarkFlagsMutuallyExclusive("password-file", "password-env")
	return command
}

// setup is one run of init. It is no tool, because whoever may write the config
// may do anything.
type setup struct {
	initFlags
	draft *initDraft
	// asker is nil when nothing may be asked.
	asker  *interview
	result initResult
	// typedKey is the model's key, which is tried and never stored.
	typedKey string
}

// initResult is what init did. Broker and Model are each one of the outcomes.
type initResult struct {
	Config  string   `json:"config"`
	Written bool     `json:"written"`
	Backup  string   `json:"backup,omitempty"`
	Boards  []string `json:"boards"`
	Broker  string   `json:"broker"`
	Model   string   `json:"model"`
	// ReloadNeeded is set when a daemon is running on the old config.
	ReloadNeeded bool     `json:"reload_needed"`
	Notes        []string `json:"notes,omitempty"`
	Next         []string `json:"next"`
}

func (c *cli) runInit(ctx context.Context, given initFlags) error {
	s := &setup{initFlags: given, result: initResult{Boards: []string{}}}
	if err := s.prepare(ctx, c); err != nil {
		return nothingWritten(err)
	}
	if c.terminal.canAsk && !given.yes {
		keys, err := tty.Open(!c.terminal.canDraw)
		if err != nil {
			return err
		}
		s.asker = &interview{console: keys}
		defer keys.Close()
		s.say("This sets up %s. Enter takes what is in [ ], or skips. Ctrl-C leaves with nothing written.", s.draft.path)
	}
	for _, step := range []func(context.Context) error{s.addBoards, s.addBroker, s.addName, s.addModel, s.save} {
		if err := step(ctx); err != nil {
			return nothingWritten(err)
		}
	}
	return c.printSetup(s)
}

// prepare refuses what it can before the first question.
func (s *setup) prepare(ctx context.Context, c *cli) error {
	home, err := c.homeToEdit()
	if err != nil {
		return err
	}
	if s.draft, err = openInitDraft(home, c.configPath, s.replace); err != nil {
		return err
	}
	for key, given := range map[string]bool{
		"device": s.name != "", "mqtt": s.broker != brokerAnswers{} || s.passwordFile != "", "model": s.model != modelAnswers{},
	} {
		if given && s.draft.base.Has(key) {
			return usagef("%s sets %s already", s.draft.path, key).WithHint("edit it there, or start afresh with --replace, which keeps a copy")
		}
	}
	if s.passwordFile != "" {
		if s.broker.password, err = readPassword(ctx, s.passwordFile); err != nil {
			return err
		}
	}
	return s.draft.setName(s.name)
}

func (s *setup) save(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return errLeft
	}
	s.result.Config = s.draft.loaded.Path
	s.result.Written, s.result.Backup, err = s.draft.save()
	if s.result.Written && s.draft.old.Public && !s.draft.base.Home.IsSystem() {
		s.note("only its owner may read the config now: if the daemon runs as another user, give it to that one with chown")
	}
	return err
}

func nothingWritten(err error) error {
	failure := *tools.AsError(err)
	failure.Message = "nothing was written: " + failure.Message
	return &failure
}

// say is for the person who is being asked.
func (s *setup) say(format string, args ...any) {
	if s.asker != nil {
		fmt.Fprintln(os.Stderr, tty.Printable(fmt.Sprintf(format, args...)))
	}
}

// note is for the end, where it is not scrolled away.
func (s *setup) note(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(s.result.Notes, note) {
			s.result.Notes = append(s.result.Notes, note)
		}
	}
}

func (c *cli) printSetup(s *setup) error {
	settings, result := s.draft.loaded, &s.result
	server, daemon := daemonOn(settings.Home, settings.Path)
	if result.ReloadNeeded = daemon && result.Written; result.ReloadNeeded {
		s.note(reloadNote(server))
	}
	var next table
	program, start, flags := "edgeclaw ", "edgeclaw run", ""
	if c.configPath != "" {
		flags = " --config " + shellWord(settings.Path)
	} else if settings.Home.IsSystem() {
		program, start = "sudo edgeclaw ", settings.Home.StartCommand()
	}
	suggest := func(fits bool, line, purpose string) {
		if fits {
			result.Next = append(result.Next, line+flags)
			next.add("  "+line+flags, "# "+purpose)
		}
	}
	suggest(true, program+"doctor", "check this host")
	suggest(len(settings.Peripherals.Boards) == 0, program+"peripheral add", "once a board is plugged in")
	suggest(len(settings.Peripherals.Boards) > 0, program+"peripheral list", "see the boards")
	suggest(settings.Model.Name != "", program+"agent", "talk to the model")
	suggest(!daemon, start, "start the daemon")
	if c.json {
		return c.printReply(result)
	}
	s.say("")
	fmt.Fprintln(&c.out, tty.Printable(result.summary()))
	for _, note := range result.Notes {
		c.terminal.note(note)
	}
	fmt.Fprintln(&c.out, "Next:")
	c.printTable(next)
	return nil
}

func (r initResult) summary() string {
	if !r.Written {
		return "Nothing was added to " + r.Config + "."
	}
	boards := "none added"
	if len(r.Boards) > 0 {
		boards = strings.Join(r.Boards, ", ")
	}
	text := fmt.Sprintf("Wrote %s.\n  boards: %s\n  broker: %s\n  model:  %s", r.Config, boards, r.Broker, r.Model)
	if r.Backup != "" {
		text += "\nThe old config is in " + r.Backup + "."
	}
	return text
}
