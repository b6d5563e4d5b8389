package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A Gate makes the calls of one round, with the rights of the prompt's model. It is
// safe for concurrent use.
type Gate struct {
	loop *loop

	mu sync.Mutex
	// commands and records are the round so far, for a session that a crash would leave.
	commands []Command
	records  []Record
	changed  bool
}

func (c Command) request() tools.Request { return tools.Request{Tool: c.Tool, Args: c.Args} }

// OnlyReads reports whether the command would now run unasked and change nothing.
func (g *Gate) OnlyReads(command Command) bool {
	action, asks, err := g.loop.Registry.Preview(g.loop.who, command.request())
	return err == nil && !asks && !action.Changes()
}

// Call takes the command through the registry, where it may wait for approval. Before
// a call that changes something, it saves the session.
func (g *Gate) Call(ctx context.Context, command Command) Record {
	switch {
	case ctx.Err() != nil:
		return command.record(tools.Errorf(tools.Cancelled, "not run, because the prompt was stopped"))
	case command.Tool == "":
		return command.record(tools.Errorf(tools.UnknownTool, "the call names no tool"))
	}
	record := command.record(nil)
	tools.Report(ctx, tools.Progress{Stage: "tool", Note: fmt.Sprintf("%s %s", record.Tool, tools.Clip(record.Args, maxNote))})
	place := g.enter(command)
	reply, repeated := g.call(ctx, command)
	record.Success, record.Error = reply.OK, reply.Error
	if reply.OK {
		record.Result = g.loop.fit(reply.Result, maxResult-noteRoom)
		tools.Report(ctx, tools.Progress{Stage: "tool_done", Note: record.Tool + " ok: " + oneLine(string(reply.Result), maxNote)})
	} else {
		record.Error.Details = g.loop.fit(reply.Error.Details, maxResult*3/4)
		tools.Report(ctx, tools.Progress{Stage: "tool_done", Note: fmt.Sprintf("%s %s: %s", record.Tool, reply.Error.Code, oneLine(reply.Error.Message, maxNote))})
	}
	switch {
	case repeated && reply.OK:
		record.Result = annotate(record.Result, "repeated", repeatAdvice)
	case repeated:
		record.Error = advise(record.Error, repeatAdvice)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.records[place] = record
	return record
}

func (g *Gate) call(ctx context.Context, command Command) (_ tools.Reply, repeated bool) {
	l := g.loop
	action, _, err := l.Registry.Preview(l.who, command.request())
	if err != nil {
		action = tools.Action{Tool: command.Tool, Args: command.Args}
	}
	if refusal := l.repeats.refusal(action); refusal != nil {
		return tools.Failure("", refusal), false
	}
	began := false
	reply := l.Registry.CallWith(ctx, l.who, command.request(), tools.Terms{BeforeRun: func(changes bool) error {
		if began = true; changes {
			return g.saveBegun()
		}
		return nil
	}})
	repeated = l.repeats.note(action, reply, began)
	switch {
	case reply.OK:
	case reply.Error.Code == tools.UnknownTool && !strings.HasPrefix(reply.Error.Hint, "did you mean"):
		reply.Error.Hint = l.toolbox.advice() // a model has no command line
	case reply.Error.Code == tools.InvalidArgs && !began:
		l.toolbox.loadUnseen(command.Tool) // it was guessing at the arguments
	}
	return reply, repeated
}

// enter holds a place for the command's record. Until that is filled, it says
// what would be true after a crash.
func (g *Gate) enter(command Command) (place int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.commands = append(g.commands, command)
	g.records = append(g.records, command.record(
		tools.Errorf(tools.Interrupted, "edgeclaw stopped after this call had begun, so it may have taken effect").
			WithHint("look before you repeat it")))
	return len(g.records) - 1
}

func (g *Gate) saveBegun() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.changed = true
	talk := *g.loop.talk
	talk.current = slices.Clip(talk.current)
	talk.inject("", g.commands, g.records)
	return g.loop.save(talk, stoppedAnswer)
}

// annotate adds a note for the model to a result.
func annotate(result json.RawMessage, key, note string) json.RawMessage {
	if len(result) == 0 || result[0] != '{' {
		return result
	}
	return jsontext.Of(parseObject(result).with(key, note))
}

func advise(failure *tools.Error, advice string) *tools.Error {
	return failure.WithHint("%s", strings.TrimPrefix(failure.Hint+"; "+advice, "; "))
}
