package tools

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// functions are those of a [Spec], which [New] has had the compiler check. They are
// called by reflection, because generic code is compiled once for each tool's
// arguments, and that costs megabytes. All but run may be nil functions.
type functions struct{ run, needs, screen, pin reflect.Value }

type runner func(context.Context) (any, error)

func declare(tool Tool, choices map[string][]string, run, needs, screen, pin any) *Tool {
	tool.functions = functions{reflect.ValueOf(run), reflect.ValueOf(needs), reflect.ValueOf(screen), reflect.ValueOf(pin)}
	tool.timeout = cmp.Or(tool.timeout, time.Minute)
	tool.setParameters(func() *parameters { return deriveParameters(tool.argumentType(), choices) })
	return &tool
}

func (f functions) argumentType() reflect.Type { return f.run.Type().In(1) }

// typed turns checked arguments into the tool's own type. Long text and binary data go
// straight into their fields, since the way through JSON would copy them four times.
func (t *Tool) typed(checked map[string]any) (reflect.Value, error) {
	args := reflect.New(t.argumentType())
	long, rest := longFields(args, checked), checked
	if len(long) > 0 {
		rest = maps.Clone(checked)
	}
	for name := range long {
		rest[name] = ""
	}
	if err := json.Unmarshal(must(jsontext.Encode(rest)), args.Interface()); err != nil {
		return args, Errorf(InvalidArgs, "%s: %v", t.name, err)
	}
	for name, index := range long {
		if field, text := args.Elem().FieldByIndex(index), checked[name].(string); field.Kind() == reflect.String {
			field.SetString(text)
		} else {
			field.SetBytes(must(base64.StdEncoding.DecodeString(text)))
		}
	}
	return args.Elem(), nil
}

// longFields finds the plain string and []byte fields that long arguments belong in.
func longFields(args reflect.Value, checked map[string]any) map[string][]int {
	anyLong := false // most calls have none, and listing the fields is costly
	for _, value := range checked {
		anyLong = anyLong || isLong(value)
	}
	if _, decodesItself := args.Interface().(json.Unmarshaler); !anyLong || decodesItself || args.Elem().Kind() != reflect.Struct {
		return nil
	}
	long := map[string][]int{}
	for _, field := range reflect.VisibleFields(args.Elem().Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		plain := field.Type == reflect.TypeFor[string]() || field.Type == reflect.TypeFor[[]byte]()
		if plain && isLong(checked[name]) && (long[name] == nil || len(field.Index) < len(long[name])) {
			long[name] = field.Index
		}
	}
	return long
}

func isLong(value any) bool {
	text, _ := value.(string)
	return len(text) > longText
}

// bind says what a call needs, and returns the call.
func (t *Tool) bind(who Principal, checked map[string]any) (Needs, runner, error) {
	args, err := t.typed(checked)
	if err != nil {
		return Needs{}, nil, err
	}
	needs := Needs{All: t.risk}
	if !t.needs.IsNil() {
		worked, err := invoke(t.needs, args)
		if err != nil {
			return Needs{}, nil, err
		}
		needs = worked.(Needs)
	}
	if !t.screen.IsNil() {
		if _, err := invoke(t.screen, reflect.ValueOf(who), args); err != nil {
			return Needs{}, nil, err
		}
	}
	return needs, func(ctx context.Context) (any, error) { return invoke(t.run, reflect.ValueOf(ctx), args) }, nil
}

// pinned returns the further arguments of [Spec.Pin].
func (t *Tool) pinned(ctx context.Context, checked map[string]any) (map[string]any, error) {
	args, err := t.typed(checked)
	if err != nil {
		return nil, err
	}
	further, err := invoke(t.pin, reflect.ValueOf(ctx), args)
	return further.(map[string]any), err
}

// invoke calls a function whose last result is an error.
func invoke(function reflect.Value, args ...reflect.Value) (first any, err error) {
	results := function.Call(args)
	err, _ = results[len(results)-1].Interface().(error)
	return results[0].Interface(), err
}
