package cron

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// handToAgent makes the job's prompt a message to the named agent, and returns that agent's
// id. Where it cannot, the job stays as it is and the note says why.
func (s *Scheduler) handToAgent(ctx context.Context, job *Job, name string) (id, note string, err error) {
	if name = strings.TrimSpace(name); name == "" {
		return "", "", nil
	}
	if job.Prompt == "" {
		return "", fmt.Sprintf("the job has no prompt, so nothing goes to the agent %s", names.Quote(name)), nil
	}
	if id, err = s.spawnedAgent(ctx, name); err != nil {
		return "", "", err
	}
	call := tools.Request{Tool: "agent_send", Args: jsontext.Of(arguments{"agent_id": id, "message": job.Prompt})}
	if id == "" {
		if !s.isDelegate(name) {
			return "", fmt.Sprintf("there is no agent %s, so the main model gets the prompt", names.Quote(name)), nil
		}
		id, call = name, tools.Request{Tool: "delegate", Args: jsontext.Of(arguments{"agent": name, "prompt": job.Prompt})}
	}
	job.Tool, job.Args, job.Prompt = call.Tool, call.Args, ""
	_, err = job.Fault()
	return id, "", err
}

// spawnedAgent returns the id of the caller's running agent with this id or name, or "".
func (s *Scheduler) spawnedAgent(ctx context.Context, name string) (string, error) {
	reply := s.options.Registry.Call(ctx, tools.Caller(ctx), tools.Request{Tool: "agent_find", Args: jsontext.Of(arguments{"query": name})})
	if !reply.OK {
		return "", fmt.Errorf("cannot look for the agent %s: %w", names.Quote(name), reply.Error)
	}
	var found struct {
		Agents []struct{ ID, Name, Status string }
	}
	if json.Unmarshal(reply.Result, &found) != nil || found.Agents == nil { // it was clipped
		return "", invalid(`give tool "agent_send", with agent_id and message in args`, "too many agents are like %s", names.Quote(name))
	}
	var named []string
	for _, agent := range found.Agents {
		switch {
		case agent.Status != "running":
		case strings.EqualFold(agent.ID, name):
			return agent.ID, nil
		case strings.EqualFold(agent.Name, name) && !strings.Contains(agent.ID, "/"): // another origin's goes only by its id
			named = append(named, agent.ID)
		}
	}
	if len(named) > 1 {
		return "", invalid("give an id: "+strings.Join(named, ", "), "%d agents are named %s", len(named), names.Quote(name))
	}
	return strings.Join(named, ""), nil
}

// isDelegate asks as the config, so that a caller who may not delegate is refused
// afterwards, and does not get the main model instead.
func (s *Scheduler) isDelegate(name string) bool {
	call := tools.Request{Tool: "delegate", Args: jsontext.Of(arguments{"agent": name, "prompt": name})}
	err := s.options.Registry.Check(tools.Principal{Origin: tools.Config}, call)
	return err == nil || tools.AsError(err).Code == tools.Denied
}
