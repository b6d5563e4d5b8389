package app

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultExpiry, longestExpiry = time.Hour, 30 * 24 * time.Hour
	// defaultApprover is the recipient on a channel that needs one.
	defaultApprover = "approvals"
	// waitingAnswers is how many messages from the approve topic may queue.
	waitingAnswers = 64
	// answerPatience bounds the wait for the broker to take an answer's reply.
	answerPatience, answerRetry = 10 * time.Second, 200 * time.Millisecond
)

type approvalServices struct {
	approvals *approvals.Desk
	workflows *workflow.Runner
	// approver is where requests are sent, once it has been checked.
	approver config.Destination
}

func (a *App) approvalsPart() (part, error) {
	settings := a.config.Approvals
	a.approvals = approvals.New(approvals.Options{
		Store: a.store, ExpireAfter: cmp.Or(settings.ExpireAfter, defaultExpiry), Logger: a.options.Logger,
		Announce: a.announceApproval, Ended: a.callEnded,
	})
	built := part{tools: a.approvals.Tools(), check: a.checkApprovals, run: func(ctx context.Context) error {
		a.approvals.Run(ctx)
		return nil
	}}
	if settings.MQTT {
		a.takeAnswers(&built)
	}
	return built, nil
}

// askPerson is the approver of every call that has no terminal.
func (a *App) askPerson(ctx context.Context, action tools.Action) (bool, error) {
	return a.approvals.Ask(ctx, action)
}

// callEnded knows of the workflow or MQTT command that was cancelled, or went stale,
// while its call was not waiting.
func (a *App) callEnded(request approvals.Request) bool {
	if request.RequestID == "" {
		return false
	}
	if key := request.Principal.Key; request.Principal == (tools.Principal{Origin: tools.MQTT, Key: key}) {
		var listing struct{ Commands []struct{ Key, State string } }
		args, _ := json.Marshal(map[string]string{"id": request.RequestID})
		reply := a.registry.Call(context.Background(), tools.Principal{Origin: tools.Config}, tools.Request{Tool: "command_list", Args: args})
		_ = json.Unmarshal(reply.Result, &listing) // a failure lists none
		for _, command := range listing.Commands {
			if command.Key == key {
				return command.State == "answered"
			}
		}
	}
	return a.workflows.Ended(request.RequestID)
}

func (a *App) checkApprovals() error {
	c, settings := a.config, a.config.Approvals
	if err := c.CheckTime("approvals.expire_after", settings.ExpireAfter, time.Second, longestExpiry); err != nil {
		return err
	}
	switch {
	case settings.MQTT && c.MQTT.Listen != "":
		return c.Faultf("approvals.mqtt", "use a broker with an ACL, such as Mosquitto, or answer with `edgeclaw approvals`",
			"edgeclaw's own broker has no ACL, so whoever can send a command could approve it")
	case settings.MQTT && !c.MQTT.On():
		return c.Faultf("approvals.mqtt", "set broker under [mqtt]", "answers cannot come over MQTT, because there is no broker")
	case !c.Has("approvals.deliver"):
		return nil
	case settings.Deliver.Channel == "":
		return c.Faultf("approvals.deliver", `write it as deliver = { channel = "pushover" }`, "deliver has no channel")
	}
	deliver := config.Destination{Channel: strings.ToLower(settings.Deliver.Channel), Recipient: settings.Deliver.Recipient}
	err := a.outbox.Check(deliver.Channel, deliver.Recipient)
	if err != nil && deliver.Recipient == "" && a.outbox.Check(deliver.Channel, defaultApprover) == nil {
		deliver.Recipient, err = defaultApprover, nil
	}
	if err != nil {
		cause := tools.AsError(err)
		return c.Faultf("approvals.deliver", cause.Hint, "deliver: %s", cause.Message)
	}
	a.approver = deliver
	return nil
}

func (a *App) announceApproval(tx *bolt.Tx, event string, request approvals.Request) error {
	err := a.events.AddTx(tx, event, request)
	if err != nil || event != approvals.Wanted || a.approver.Channel == "" {
		return err
	}
	message := outbox.Message{ID: "approval-" + request.ID, Subject: a.config.Device + " asks to run " + request.Tool, Text: request.Text()}
	message.Channel, message.Recipient = a.approver.Channel, a.approver.Recipient
	if message.Payload, err = json.Marshal(request); err != nil {
		return err
	}
	return a.outbox.Put(tx, message)
}

// takeAnswers has the part listen on the approve topic too.
func (a *App) takeAnswers(built *part) {
	answers, expire := make(chan mqtt.Message, waitingAnswers), built.run
	built.prepare = func() error {
		if a.config.MQTT.Username+a.config.MQTT.CertFile == "" {
			a.options.Logger.Warn("the broker takes this device with no login: unless its ACL guards the approve topic, any requester can approve")
		}
		_, err := a.network.channel.Listen(a.network.channel.Topic("approve"), func(m mqtt.Message) {
			if len(m.Payload) == 0 { // which clears a retained message
				return
			}
			m.Payload = append([]byte(nil), m.Payload[:min(len(m.Payload), approvals.MaxMessage+1)]...)
			select {
			case answers <- m:
			default: // it gets no reply, and is sent again
			}
		})
		return err
	}
	built.run = func(ctx context.Context) error {
		ended := make(chan error, 1)
		go func() { ended <- expire(ctx) }()
		for {
			select {
			case err := <-ended:
				return err
			case m := <-answers:
				a.replyToAnswer(ctx, a.approvals.Receive(m.Payload, m.Retained))
			}
		}
	}
}

func (a *App) replyToAnswer(ctx context.Context, reply tools.Reply) {
	if !reply.OK {
		a.options.Logger.Warn("an answer on the approve topic was refused", "reason", reply.Error.Message)
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	payload, _ := json.Marshal(reply) // its parts are JSON already
	// An answer can come before the connection that brought it takes publishes.
	for {
		err := a.network.channel.Reply(ctx, cmp.Or(reply.ID, "_"), payload)
		if err == nil {
			return
		}
		if clock.Sleep(ctx, answerRetry) != nil {
			a.options.Logger.Warn("the reply to an answer on the approve topic was not sent", "error", err)
			return
		}
	}
}
