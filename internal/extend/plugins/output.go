package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxJSON bounds a plug-in's input, and its output.
const maxJSON = 1 << 20

// oneValue returns the JSON value that is all of the output.
func oneValue(d *descriptor, output []byte) (json.RawMessage, *tools.Error) {
	output = bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff")))
	var value json.RawMessage
	switch err := json.Unmarshal(output, &value); {
	case len(output) == 0:
		return nil, badOutput(d, "nothing")
	case !utf8.Valid(output):
		return nil, badOutput(d, "bytes that are not UTF-8")
	case err != nil:
		return nil, badOutput(d, names.Quote(string(output))+", which is not JSON ("+err.Error()+")")
	}
	return value, nil
}

func badOutput(d *descriptor, what string) *tools.Error {
	return tools.Errorf(tools.Failed, "%s printed %s", d.toolName(), what).
		WithHint("it must write one JSON object to standard output, and all else to standard error")
}

// asObject is for the runtimes whose answer may be any JSON, since a tool's result is an object.
func asObject(d *descriptor, output []byte) (json.RawMessage, error) {
	value, failure := oneValue(d, output)
	switch {
	case failure != nil:
		return nil, failure
	case value[0] != '{':
		return jsontext.Encode(map[string]json.RawMessage{"result": value})
	}
	return value, nil
}

func outputChecker(d *descriptor) (func(json.RawMessage) error, error) {
	if d.outputRef == "" {
		return func(json.RawMessage) error { return nil }, nil
	}
	validator, err := resolveSchema(d.output)
	return func(output json.RawMessage) error {
		var value any
		err := json.Unmarshal(output, &value)
		if err == nil {
			err = validator.Validate(value)
		}
		if err != nil {
			return tools.Errorf(tools.Failed, "the result of %s does not fit its schema: %v", d.toolName(), err).
				WithHint("mend the plug-in, or %s", d.outputRef)
		}
		return nil
	}, err
}

// resolveSchema has the gate write out the references, as it does for arguments. A circle
// of them would overflow the validator's stack.
func resolveSchema(text json.RawMessage) (*jsonschema.Resolved, error) {
	carrier := tools.New(tools.Spec[json.RawMessage]{Name: "schema", Risk: []tools.Class{tools.Read}},
		func(_ context.Context, value json.RawMessage) (json.RawMessage, error) { return value, nil })
	if err := carrier.SetSchema(text); err != nil {
		return nil, err
	}
	gate := tools.NewRegistry(tools.Options{})
	if err := gate.Add(carrier); err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(gate.List()[0].Parameters, &schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}
