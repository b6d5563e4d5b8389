package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxChatHistory = 200

const chatHelp = `/new          begin a new session
/plan TEXT    show the calls that the model would make, and run none
/sessions     list the stored sessions
/help         show this
/exit         end the chat, as Ctrl-D does

Ctrl-C stops a turn, or clears the line. Up and Down recall earlier lines.
Alt-Enter begins a new line, and a paste may have many.
`

// chat is a conversation at a terminal.
type chat struct {
	*cli
	console  *tty.Console
	session  string
	planOnly bool
	used     bool // the session has had a turn
	history  []string

	mu        sync.Mutex
	interrupt context.CancelFunc // of the prompt or turn under way
}

func newSessionName() string { return "chat-" + strings.ToLower(rand.Text()[:8]) }

func (c *chat) run(ctx context.Context) (err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	stops := catchStops()
	defer signal.Reset(os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	quits := make(chan os.Signal, 1)
	signal.Notify(quits, syscall.SIGQUIT)
	if c.console, err = tty.Open(!c.terminal.canDraw); err != nil {
		return err
	}
	defer c.console.Close()
	go c.obey(ctx, end, stops, quits)

	c.terminal.note(fmt.Sprintf("session %s; /help has the commands, and Ctrl-D ends the chat", oneLine(c.session)))
	for err == nil && ctx.Err() == nil {
		var line string
		if line, err = c.read(c.step(ctx)); err == nil {
			err = c.handle(c.step(ctx), line)
		}
	}
	if c.used {
		c.terminal.note(c.again("agent --continue") + " goes on with this chat")
	}
	return ctx.Err()
}

// obey takes SIGINT for Ctrl-C. The other signals end the chat, once its turn has stopped.
func (c *chat) obey(ctx context.Context, end func(), stops, quits <-chan os.Signal) {
	for {
		select {
		case received := <-stops:
			if received != os.Interrupt {
				end()
			}
			c.step(ctx)
		case <-quits:
			c.console.Quit()
		case <-ctx.Done():
			return
		}
	}
}

// step ends the prompt or turn before it, and returns the context of the next.
func (c *chat) step(ctx context.Context) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupt != nil {
		c.interrupt()
	}
	ctx, c.interrupt = context.WithCancel(ctx)
	return ctx
}

// read returns "" for a line that was given up, and io.EOF at the end of the chat.
func (c *chat) read(ctx context.Context) (string, error) {
	line := c.console.NewLine("> ", c.history)
	for {
		resume := c.client.Idle()
		ending := c.console.Edit(ctx, line)
		resume()
		switch ending {
		case tty.KeyEnter:
			return line.String(), nil
		case tty.KeyInterrupt:
			return "", nil
		case tty.KeyEnd:
			return "", io.EOF
		}
		c.client.Release() // a stopped process could neither serve other commands nor hear them ask
		c.console.Suspend()
	}
}

// handle prints a failure, since a person can try again. It returns only io.EOF.
func (c *chat) handle(ctx context.Context, line string) error {
	if strings.TrimSpace(line) == "" {
		return nil
	}
	if len(c.history) == 0 || c.history[len(c.history)-1] != line {
		c.history = append(c.history[max(0, len(c.history)-maxChatHistory+1):], line)
	}
	var err error
	switch command, rest := slashCommand(line); command {
	case "":
		err = c.prompt(ctx, line, c.planOnly)
	case "/plan":
		err = c.prompt(ctx, rest, true)
	case "/new":
		c.session, c.used = newSessionName(), false
		c.terminal.note("session " + c.session)
	case "/sessions":
		err = c.listSessions(ctx)
	case "/help":
		fmt.Fprint(os.Stderr, chatHelp)
	case "/exit", "/quit":
		return io.EOF
	default:
		err = usagef("there is no command %s", names.Quote(command)).
			WithHint("%s; begin the line with a space to send it to the model", names.Suggest(command, []string{"/new", "/plan", "/sessions", "/help", "/exit"}))
	}
	switch {
	case err == nil:
	case tools.AsError(err).Code == tools.Cancelled && !c.json:
		c.terminal.note("stopped")
	default:
		c.printFailure(tools.AsError(err))
	}
	return nil
}

// slashCommand finds none in a line that begins with a path, such as /dev/ttyACM0.
func slashCommand(line string) (command, rest string) {
	end := strings.IndexFunc(line+" ", unicode.IsSpace)
	word, slashed := strings.CutPrefix(line[:end], "/")
	if !slashed || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
		return "", line
	}
	return strings.ToLower(line[:end]), line[end:]
}

func (c *chat) prompt(ctx context.Context, text string, planOnly bool) error {
	err := c.ask(ctx, c.console, arguments{"prompt": strings.TrimSpace(text), "session": c.session, "plan_only": planOnly})
	c.used = c.used || err == nil && !planOnly
	return err
}
