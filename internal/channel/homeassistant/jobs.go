package homeassistant

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxDetails bounds a result, and each part of an error, as attributes.
const maxDetails = 1024

// Run is a job's latest. It is zero for a job that has not run.
type Run struct {
	Time time.Time
	tools.Reply
}

// brief keeps only what is shown.
func (r Run) brief() Run {
	r.Result = tools.Clip(r.Result, maxDetails)
	if r.Error != nil {
		r.Error = briefError(r.Error)
	}
	return r
}

func briefError(err *tools.Error) *tools.Error {
	return &tools.Error{Code: err.Code, Message: shorten(err.Message, maxDetails), Hint: shorten(err.Hint, maxDetails)}
}

func (b *Bridge) jobEntities(host device, jobs []string) (entities []entity) {
	for _, job := range jobs {
		result, failed := state{Available: true, State: unknownText}, state{Available: true}
		if run, _ := b.lastRun(job); run.OK || run.Error != nil {
			details := struct {
				Time   time.Time       `json:"time,omitzero"`
				Result json.RawMessage `json:"result,omitempty"`
				Error  *tools.Error    `json:"error,omitempty"`
			}{Result: run.Result, Error: run.Error}
			if clock.IsSet(run.Time) {
				details.Time = run.Time.UTC().Truncate(time.Second)
			}
			// A failure is "unknown", which a sensor that is used as a number can bear.
			if result.Attributes, failed.State = details, onOff(!run.OK); run.OK {
				result.State = headline(run.Result)
			}
		}
		entities = append(entities,
			entity{description: description{component: "sensor", object: identifier("job", job), device: host, hasAttributes: true, Name: job}, state: result},
			entity{description: description{component: "binary_sensor", object: identifier("failed", job), device: host, Name: job + " failed", DeviceClass: "problem"}, state: failed},
		)
	}
	return entities
}

// headline is the part of a result that serves as a state.
func headline(result json.RawMessage) any {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(result, &fields) // what is no object has no headline
	for _, key := range []string{"value", "celsius", "text", "stdout", "content"} {
		var text string
		var number *float64
		switch field := fields[key]; {
		case json.Unmarshal(field, &text) == nil && strings.TrimSpace(text) != "":
			return shorten(text, maxState)
		case json.Unmarshal(field, &number) == nil && number != nil:
			return *number
		}
	}
	return "ok"
}
