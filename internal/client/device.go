package client

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/transfer"
	"github.com/edgeclaw/edgeclaw/tools"
)

// DebugData is the argument, beside a flash's own, that has an ELF file sent whole.
const DebugData = "debug_data"

// Device is another edgeclaw, reached through the broker.
type Device struct {
	Name string
	// Connect is asked at each call, so that a broker which is away at first is tried again.
	Connect func(context.Context) (*app.Operator, error)

	listing sync.Mutex
	listed  app.ToolList
}

func takesFirmware(tool string) bool { return tool == "hardware_flash" || tool == "hardware_test" }

// Call makes one call, with progress going to ctx's receiver. Firmware in it is sent ahead.
func (d *Device) Call(ctx context.Context, request tools.Request) tools.Reply {
	operator, err := d.Connect(ctx)
	if err != nil {
		return tools.Failure(request.ID, err)
	}
	var reply tools.Reply
	if takesFirmware(request.Tool) {
		reply = d.flash(ctx, operator, request)
	} else {
		reply = operator.Call(ctx, d.Name, request)
	}
	if !reply.OK && reply.Error.Code == tools.Denied && strings.Contains(reply.Error.Hint, "config.toml") {
		reply.Error = reply.Error.WithHint("on %s, %s", d.Name, reply.Error.Hint)
	}
	if !reply.OK && reply.Error.Code == signature.Bad {
		reply.Error = reply.Error.WithHint(`%s. To send unsigned commands, set signing_key = "" under [fleet] on this host`, reply.Error.Hint)
	}
	reply.ID = request.ID // as a local call's is
	return reply
}

// firmwareArgs are the arguments of a flash that its transfer needs.
type firmwareArgs struct {
	Data    []byte         `json:"data,omitempty"`
	SHA256  string         `json:"sha256,omitempty"`
	Board   string         `json:"board,omitempty"`
	Address *tools.Address `json:"address,omitempty"`
	Debug   bool           `json:"debug_data,omitempty"`
}

// splitFirmware reads the arguments as leniently as the gate does. rest is those that the device still needs.
func splitFirmware(request tools.Request) (firmware firmwareArgs, rest map[string]any, err error) {
	var given map[string]json.RawMessage
	if json.Unmarshal(request.Args, &given) != nil {
		return firmware, nil, nil //nolint:nilerr // the device says what is wrong
	}
	picked, rest := map[string]json.RawMessage{}, map[string]any{}
	for key, value := range given {
		switch names.Fold(key) {
		case "data", "sha256", names.Fold(DebugData):
			picked[key] = value
		case "board", "address":
			picked[key], rest[key] = value, value
		default:
			rest[key] = value
		}
	}
	encoded, _ := json.Marshal(picked) // they came from JSON
	reader := tools.New(tools.Spec[firmwareArgs]{Name: request.Tool}, func(context.Context, firmwareArgs) (any, error) { return nil, nil })
	if encoded, err = reader.Conform(encoded); err == nil {
		err = json.Unmarshal(encoded, &firmware)
	}
	if len(firmware.Data) == 0 && firmware.SHA256 != "" { // a URL's
		rest["sha256"] = firmware.SHA256
	}
	return firmware, rest, err
}

func (d *Device) flash(ctx context.Context, operator *app.Operator, request tools.Request) tools.Reply {
	call := func(ctx context.Context, request tools.Request) tools.Reply {
		return operator.Call(ctx, d.Name, request)
	}
	given, args, err := splitFirmware(request)
	switch {
	case err != nil:
		return tools.Failure("", err)
	case args == nil:
		return call(ctx, request)
	case len(given.Data) == 0:
		request.Args, _ = json.Marshal(args) // they came from JSON
		return call(ctx, request)
	}
	firmware, err := transfer.Prepare(given.Data, transfer.Options{SHA256: given.SHA256, Debug: given.Debug, Cache: operator.Cache})
	if err != nil {
		return tools.Failure("", err)
	}
	target := transfer.Target{Board: given.Board, Address: given.Address, ChunkBytes: operator.ChunkBytes, InFlight: operator.InFlight}
	for again := false; ; again = true {
		sent, err := firmware.Send(ctx, call, target)
		if err != nil {
			return tools.Failure("", unsent(err))
		}
		maps.Copy(args, sent.Args)
		request.Args, _ = json.Marshal(args)
		// Other transfers can push the file out before the flash arrives.
		if reply := call(ctx, request); again || reply.OK || reply.Error.Code != transfer.NotStaged {
			return reply
		}
		request.ID = ""
	}
}

// unsent words the end of a transfer, which unlike a flash's is never in doubt.
func unsent(err error) error {
	failure := tools.AsError(err)
	if cause, _, inDoubt := strings.Cut(failure.Hint, remote.InDoubt); inDoubt || failure.Code == tools.Cancelled {
		if failure.Code == tools.Cancelled {
			cause = ""
		}
		return failure.WithHint("%sThe board was not touched, and the same command resumes the transfer", cause)
	}
	return failure
}
