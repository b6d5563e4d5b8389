package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
	"github.com/edgeclaw/edgeclaw/internal/sse"
)

// gatherResponse takes a finish reason or [DONE] as the sign of a whole answer,
// since there are servers that leave out either.
func gatherResponse(events iter.Seq2[sse.Event, error], write func(string)) (none agent.Response, _ error) {
	var (
		response          agent.Response
		text              strings.Builder
		calls             callJoiner
		answered, isWhole bool
	)
	for event, err := range events {
		if err != nil {
			break // after the finish reason, only the usage is lost
		}
		if string(bytes.TrimSpace(event.Data)) == "[DONE]" {
			isWhole = answered
			break
		}
		var chunk chatResponse
		err := json.Unmarshal(event.Data, &chunk)
		switch {
		case event.Name == "error" || chunk.Error != "" || chunk.Object == "error":
			return none, modelapi.Complain(event.Data)
		case event.Name == "ping":
			continue
		}
		if err := cmp.Or(err, chunk.gaveUp(event.Data)); err != nil {
			return none, err
		}
		response.Usage = cmp.Or(chunk.usage(), response.Usage)
		if len(chunk.Choices) == 0 {
			continue
		}
		choice := chunk.Choices[0]
		if answered = true; choice.FinishReason != "" {
			isWhole = true
			noteFinish(&response, choice.FinishReason)
		}
		if delta := choice.Delta; delta != nil {
			piece := string(delta.Content) + delta.Refusal
			text.WriteString(piece)
			write(piece)
			for _, piece := range delta.ToolCalls {
				calls.add(piece)
			}
		}
	}
	if !isWhole {
		return none, modelapi.ErrCutShort
	}
	response.Text = text.String()
	for _, call := range calls.all {
		response.Calls = append(response.Calls, agent.Call{ID: call.id, Tool: call.name, Args: string(call.args)})
	}
	return response, nil
}

// callJoiner puts calls together from their fragments.
type callJoiner struct {
	all  []*partialCall
	open map[int]*partialCall
}

type partialCall struct {
	id, name string
	args     []byte
}

// add does not trust the index alone: some servers give none, or 0 to every call.
func (j *callJoiner) add(piece callPiece) {
	index, id, name := 0, string(piece.ID), piece.Function.Name
	if piece.Index != nil {
		index = *piece.Index
	}
	call := j.open[index]
	if call == nil || name != "" && call.name != "" && (id != "" && id != call.id || piece.Function.Arguments != "" && json.Valid(call.args)) {
		if call = new(partialCall); j.open == nil {
			j.open = map[int]*partialCall{}
		}
		j.all, j.open[index] = append(j.all, call), call
	}
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	call.args = append(call.args, piece.Function.Arguments...)
}
