package media

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type rig struct {
	*testing.T
	dir      string
	registry *tools.Registry
}

func newRig(t *testing.T, options Options) rig {
	options.Workspace = t.TempDir()
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(New(options)...))
	return rig{t, options.Workspace, registry}
}

func (r rig) call(tool string, args object) tools.Reply {
	return r.registry.Call(r.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: jsontext.Of(args)})
}

// gives checks some keys of a call's result, and returns all of it.
func (r rig) gives(tool string, args, want object) (result object) {
	r.Helper()
	reply := r.call(tool, args)
	if !reply.OK {
		r.Fatalf("%s %v: %+v", tool, args, *reply.Error)
	}
	testenv.Must(r, json.Unmarshal(reply.Result, &result))
	for key, value := range want {
		if fmt.Sprint(result[key]) != fmt.Sprint(value) {
			r.Errorf("%s %v: %s is not %v in %.400s", tool, args, key, value, reply.Result)
		}
	}
	return result
}

// refuses wants words in the error's message or hint.
func (r rig) refuses(tool string, args object, code tools.Code, words string) {
	r.Helper()
	if e := r.call(tool, args).Error; e == nil || e.Code != code || e.Hint == "" || !strings.Contains(e.Message+" "+e.Hint, words) {
		r.Errorf("%s %.200v: got %#v, want %s with %q", tool, args, e, code, words)
	}
}

func (r rig) needs(tool string, args object, want string) {
	r.Helper()
	action, _, err := r.registry.Preview(tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: jsontext.Of(args)})
	if got := fmt.Sprint(action.Needs); err != nil || got != want {
		r.Errorf("%s %v needs %s (%v), want %s", tool, args, got, err, want)
	}
}

func (r rig) write(name, content string) { testenv.Write(r, r.dir, name, content) }

func (r rig) read(name any) []byte { return testenv.Read(r, filepath.Join(r.dir, name.(string))) }

func (r rig) ffmpeg(args string) {
	testenv.Run(r, r.dir, testenv.Program(r, "ffmpeg", "ffmpeg"), strings.Fields("-v error "+args)...)
}

func smallPNG() string {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 3, 2)))
	return data.String()
}
