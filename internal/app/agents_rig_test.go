package app

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

// crew is the real app with a scripted model, as one origin sees it.
type crew struct {
	t      *testing.T
	daemon *Daemon
	model  *model.Server
	who    tools.Principal
}

// newCrew puts the model's URL in place of $URL in the settings.
func newCrew(t *testing.T, settings string) crew {
	server := model.Start(t)
	daemon, err := load(t, strings.ReplaceAll("[model]\nname = 'main'\nbase_url = '$URL'\n"+settings, "$URL", server.URL), Options{})
	testenv.Must(t, err)
	return crew{t, daemon, server, tools.Principal{Origin: tools.CLI}}
}

func (c crew) as(origin tools.Origin) crew {
	c.who = tools.Principal{Origin: origin}
	return c
}

func (c crew) restarted() crew {
	testenv.Must(c.t, c.daemon.Close())
	daemon, err := OpenDaemon(c.t.Context(), c.daemon.config, Options{})
	testenv.Must(c.t, err)
	c.t.Cleanup(func() { testenv.Must(c.t, daemon.Close()) })
	c.daemon = daemon
	return c
}

func (c crew) reload(settings string) {
	_, _, err := c.daemon.reload(func() (*config.Config, error) {
		return config.Parse(c.daemon.config.Home, c.daemon.config.Path, []byte(strings.ReplaceAll(settings, "$URL", c.model.URL)))
	})
	testenv.Must(c.t, err)
}

func (c crew) call(tool, args string) tools.Reply {
	return c.daemon.registry.Call(c.t.Context(), c.who, tools.Request{Tool: tool, Args: json.RawMessage(args)})
}

// ok makes a call that must succeed, with a result that has each of the wanted texts.
func (c crew) ok(tool, args string, wanted ...string) string {
	c.t.Helper()
	reply := c.call(tool, args)
	if !reply.OK {
		c.t.Fatalf("%s %s: %s: %s", tool, args, reply.Error.Code, reply.Error.Message)
	}
	c.has(string(reply.Result), wanted...)
	return string(reply.Result)
}

func (c crew) fails(tool, args string, code tools.Code, wanted ...string) {
	c.t.Helper()
	reply := c.call(tool, args)
	if reply.OK || reply.Error.Code != code {
		c.t.Fatalf("%s %.200s gave %s %+v, want %s", tool, args, reply.Result, reply.Error, code)
	}
	c.has(reply.Error.Message+"\n"+reply.Error.Hint, wanted...)
}

// has wants each text to be there or, with a leading "!", not to be.
func (c crew) has(text string, wanted ...string) {
	c.t.Helper()
	for _, want := range wanted {
		if part, absent := strings.CutPrefix(want, "!"); strings.Contains(text, part) == absent {
			c.t.Errorf("want %q in %s", want, text)
		}
	}
}

// send has an agent play the steps, and then answer.
func (c crew) send(id, message string, steps ...model.Step) string {
	c.t.Helper()
	c.model.Add(append(steps, model.Say("done"))...)
	return c.ok("agent_send", sendArguments(id, message), `"text":"done"`)
}

func sendArguments(id, message string) string {
	return fmt.Sprintf(`{"agent_id": %q, "message": %q}`, id, message)
}

func sendTo(id, message string) model.Step {
	return model.Call("agent_send", sendArguments(id, message))
}

func (c crew) lastRequest() model.Request {
	requests := c.model.Requests()
	return requests[len(requests)-1]
}

// saw checks the model's last request.
func (c crew) saw(wanted ...string) {
	c.t.Helper()
	c.has(string(c.lastRequest().Body), wanted...)
}

// start begins a call, and returns once the model has its request. The model then waits
// for release before it takes the step.
func (c crew) start(tool, args string, step model.Step) (release func(), reply <-chan tools.Reply) {
	arrived, released, replies := make(chan struct{}), make(chan struct{}), make(chan tools.Reply, 1)
	c.model.Add(func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-released:
			step(w, r)
		case <-r.Context().Done():
		}
	})
	go func() { replies <- c.call(tool, args) }()
	select {
	case <-arrived:
	case early := <-replies:
		c.t.Fatalf("the model was not asked: %+v", early.Error)
	}
	return func() { close(released) }, replies
}
