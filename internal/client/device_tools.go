package client

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxToolList = 8 << 20

// Tools describes the device's tools. A list that has not changed is not sent again.
func (d *Device) Tools(ctx context.Context) ([]tools.Info, error) {
	d.listing.Lock()
	defer d.listing.Unlock()
	var list app.ToolList
	err := d.query(ctx, "tool_list", map[string]any{"packed": true, "unless": d.listed.Digest}, &list)
	if err != nil {
		return nil, err
	}
	if list.Digest == "" || list.Digest != d.listed.Digest {
		if list.Tools, err = unpackTools(list.Packed); err != nil {
			return nil, d.misanswered("tool_list", err)
		}
		d.listed = list
	}
	return slices.Clone(d.listed.Tools), nil
}

func unpackTools(packed []byte) (list []tools.Info, _ error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	if err := json.NewDecoder(io.LimitReader(unpacker, maxToolList)).Decode(&list); err != nil {
		return nil, err
	}
	for _, tool := range list {
		if names.CheckDevice(tool.Name) != nil || len(tool.Risk) == 0 || !tool.Enabled && tool.Reason == nil || !bytes.HasPrefix(tool.Parameters, []byte("{")) {
			return nil, fmt.Errorf("the entry %s is not a tool", names.Quote(tool.Name))
		}
	}
	return list, nil
}

func (d *Device) query(ctx context.Context, tool string, args map[string]any, result any) error {
	encoded, err := jsontext.Encode(args)
	if err != nil {
		return err
	}
	reply := d.Call(ctx, tools.Request{Tool: tool, Args: encoded})
	if !reply.OK {
		return reply.Error
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return d.misanswered(tool, err)
	}
	return nil
}

func (d *Device) misanswered(tool string, cause error) error {
	return tools.Errorf(tools.Failed, "what %s answered to %s is not what this edgeclaw expects: %v", d.Name, tool, cause).
		WithHint("compare `edgeclaw version` with `edgeclaw version --device %s`", d.Name)
}
