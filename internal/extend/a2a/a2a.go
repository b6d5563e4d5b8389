// Package a2a talks to other agents by the Agent2Agent protocol, in its versions
// 0.1, 0.3 and 1.0. A message that may have arrived is never sent again.
package a2a

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxMessage = 1 << 20
	maxWait    = time.Hour
)

// Client reaches agents. It holds nothing between calls.
type Client struct {
	// Guard judges every URL. Each call sets its AllowPrivate.
	Guard     netguard.Guard
	Tokens    []Token
	Workspace string
	Disabled  bool
}

// Token is the login for the agent at one URL.
type Token struct {
	// URL also covers the paths below it.
	URL *url.URL
	// Header carries the value as it is. Without one it is a bearer token.
	Header, Value string
	// Missing says why there is no value.
	Missing error
}

type discoverArgs struct {
	URL     string `json:"url" alias:"agent_url" jsonschema:"the agent, or its card"`
	Private bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
}

type sendArgs struct {
	URL     string      `json:"agent_url" alias:"url"`
	Message string      `json:"message,omitempty" jsonschema:"leave out, with task_id, to look at a task"`
	Data    exactObject `json:"data,omitempty" jsonschema:"structured input"`
	Session string      `json:"session_id,omitempty" alias:"context_id" max:"1024" jsonschema:"go on with this conversation"`
	Task    string      `json:"task_id,omitempty" max:"1024" jsonschema:"answer a task that is input-required"`
	Wait    bool        `json:"wait,omitempty" default:"true" jsonschema:"until the task ends or asks"`
	Seconds int         `json:"timeout_seconds,omitempty" default:"300" min:"1" max:"3600" jsonschema:"then the task is cancelled"`
	Cancel  bool        `json:"cancel,omitempty" jsonschema:"cancel task_id"`
	SaveTo  string      `json:"save_to,omitempty" jsonschema:"workspace folder for the answer's files"`
	Private bool        `json:"allow_private,omitempty" grant:"true" jsonschema:"for the local network"`
}

// exactObject keeps every digit of its numbers.
type exactObject map[string]any

func (o *exactObject) UnmarshalJSON(text []byte) error {
	return jsontext.Decode(text, (*map[string]any)(o))
}

// Tools returns a2a_discover and a2a_send.
func (c *Client) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[discoverArgs]{
			Name: "a2a_discover", Description: "Fetch the card of a remote A2A agent: its name, skills and endpoints.",
			Risk: []tools.Class{tools.Net}, Aliases: []tools.Alias{{Name: "rune@a2a-discover"}}, Available: c.available,
		}, c.discover),
		tools.New(tools.Spec[sendArgs]{
			Name: "a2a_send", Description: "Send a message to a remote A2A agent, and wait for its answer.",
			Risk: []tools.Class{tools.Net, tools.Write}, Needs: sendArgs.needs, Aliases: []tools.Alias{{Name: "rune@a2a-send"}},
			Timeout: maxWait + time.Minute, Available: c.available,
		}, c.send),
	}
}

func (c *Client) available() error {
	if c.Disabled {
		return tools.Errorf(tools.Unavailable, "A2A is switched off").WithHint("set enabled = true under [a2a]")
	}
	return nil
}

func (a sendArgs) speaks() bool { return strings.TrimSpace(a.Message) != "" || a.Data != nil }

func (a sendArgs) needs() (tools.Needs, error) {
	switch {
	case a.Cancel && (a.Task == "" || a.speaks()):
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "cancel takes a task_id, and no message")
	case !a.speaks() && a.Task == "":
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "message is missing").WithHint("give a message or data, or a task_id to look at")
	case a.SaveTo != "":
		return tools.Needs{All: []tools.Class{tools.Net, tools.Write}}, nil
	}
	return tools.Needs{All: []tools.Class{tools.Net}}, nil
}

func (c *Client) discover(ctx context.Context, args discoverArgs) (json.RawMessage, error) {
	address, err := netguard.Parse(args.URL)
	if err != nil {
		return nil, err
	}
	link := c.open(args.Private, nil)
	defer link.close()
	found, err := link.findCard(ctx, address)
	if err != nil {
		return nil, err
	}
	return found.text, nil
}

func (c *Client) send(ctx context.Context, args sendArgs) (*result, error) {
	address, err := netguard.Parse(args.URL)
	if err != nil {
		return nil, err
	}
	files := workspace.New(c.Workspace)
	if err := checkFolder(ctx, files, args.SaveTo); err != nil {
		return nil, err
	}
	link := c.open(args.Private, nil)
	defer link.close()
	talk := conversation{link: link, task: args.Task, session: args.Session, wait: args.Wait, cancels: args.Cancel}
	if args.speaks() {
		talk.message = &outgoing{text: args.Message}
		if args.Data != nil {
			talk.message.data = jsontext.Of(args.Data)
		}
	}
	limited, stop := context.WithTimeout(ctx, time.Duration(args.Seconds)*time.Second)
	defer stop()
	answer, err := talk.run(limited, address)
	if err != nil {
		return nil, err
	}
	return answer, answer.saveFiles(ctx, files, args.SaveTo)
}

// SendData sends one JSON object to an agent whose URL the owner wrote. That host
// may be private, and no other that it names. The answer is the agent's own
// object if it completes with one, and otherwise what a2a_send would return.
func (c *Client) SendData(ctx context.Context, agentURL string, data json.RawMessage) (json.RawMessage, error) {
	if err := c.available(); err != nil {
		return nil, err
	}
	address, err := netguard.Parse(agentURL)
	if err != nil {
		return nil, err
	}
	link := c.open(false, address)
	defer link.close()
	ctx, stop := context.WithTimeout(ctx, maxWait)
	defer stop()
	talk := conversation{link: link, message: &outgoing{data: data}, wait: true}
	answer, err := talk.run(ctx, address)
	if err != nil && talk.arrived {
		final := *tools.AsError(err)
		final.Code = tools.Interrupted // so that no retry policy sends it again
		return nil, &final
	}
	if err != nil {
		return nil, err
	}
	if answer.State == completed && isObject(answer.Data) {
		return answer.Data, nil
	}
	return json.Marshal(answer)
}
