// Package media offers the tools for pictures and sound: image_analyze,
// media_describe, image_generate, screenshot, camera_capture, text_to_speech and
// speech_to_text.
//
// Headers and transcripts are read with nothing installed. The rest use a program on
// this host or a server with OpenAI's API, and say what they lack.
package media

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/header"
)

const (
	defaultKeep = 20
	// maxMade bounds a picture or sound that a program or server hands back.
	maxMade = 32 << 20
	// slow is the time limit of whatever runs a model, which on a small host takes minutes.
	slow = 30 * time.Minute
)

// Options configure the media tools. Only Workspace is required.
type Options struct {
	// Workspace holds every file that is read or made.
	Workspace string
	// Hide lists files and folders that the speech programs must not read.
	Hide []string
	// Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Sandbox string
	// Keep is how many files of a kind stay under recent/, where those go that a call
	// does not name. The default is 20.
	Keep int

	// Display is an X display such as ":0", or a Wayland socket such as "wayland-0".
	// The default is the environment's.
	Display string
	// Camera is the number of a Raspberry Pi camera, or the path of a V4L2 device.
	// The default is the first of either.
	Camera string

	// Piper speaks in place of espeak-ng once it has a model.
	Piper Program
	// Whisper is whisper.cpp's whisper-cli.
	Whisper Program
	// Speech and Transcription take the place of the programs.
	Speech, Transcription Endpoint
	// Voice is the default voice of the Speech endpoint or of espeak-ng.
	Voice string
	// Vision answers questions about pictures, and Images makes them.
	Vision, Images Endpoint
	// Draw puts a prompt to a chat model, which is how an SVG is made.
	Draw func(ctx context.Context, instructions, prompt string) (string, error)
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
}

// Program is a program on this host, and the model that it runs.
type Program struct {
	// Path is needed only outside the system's folders of programs.
	Path string
	// Model is the absolute path of the model's file. With none, the program is not used.
	Model string
}

// Endpoint is one model on a server with OpenAI's API.
type Endpoint struct {
	// BaseURL is where the API starts, such as http://127.0.0.1:8080/v1. With none,
	// the endpoint is not used.
	BaseURL string
	// Model is the server's name for the model.
	Model string
	// APIKey, unless nil, returns the bearer token, or why there is none.
	APIKey func() (string, error)
}

type family struct {
	Options
	files *workspace.Workspace
	// A small host has memory for one model, and a camera serves one program.
	modelTurn, cameraTurn turn.Turn
}

// New returns the media tools. It touches nothing until one is called.
func New(options Options) []*tools.Tool {
	options.Keep = cmp.Or(max(options.Keep, 0), defaultKeep)
	f := &family{Options: options, files: workspace.New(options.Workspace), modelTurn: turn.New(), cameraTurn: turn.New()}
	return []*tools.Tool{
		f.analyzeTool(), f.describeTool(), f.generateTool(), f.screenshotTool(), f.cameraTool(), f.speakTool(), f.transcribeTool(),
	}
}

// described is a file in the workspace.
type described struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	header.Info
}

type input struct {
	described
	*os.File
}

func (f *family) open(name string) (input, error) {
	file, size, err := f.files.Open(name)
	if err != nil {
		return input{}, err
	}
	info, err := header.Read(file, size)
	if err != nil {
		file.Close()
		return input{}, tools.Errorf(tools.Failed, "cannot read %s: %v", names.Quote(name), err).WithHint("copy or record it again")
	}
	return input{described{name, size, info}, file}, nil
}

// content returns the bytes of a file of at most limit MiB, which is the limit for purpose.
func (in input) content(limit int64, purpose string) (*io.SectionReader, error) {
	if in.Bytes > limit<<20 {
		return nil, tools.Errorf(tools.TooLarge, "%s has %d bytes, and the limit %s is %d MiB", names.Quote(in.Path), in.Bytes, purpose, limit).
			WithHint("make a smaller or shorter copy, as with ffmpeg")
	}
	return io.NewSectionReader(in.File, 0, in.Bytes), nil
}

// isNot refuses a file of the wrong kind.
func (in input) isNot(wanted string) *tools.Error {
	found := in.Format + " " + in.Kind
	switch {
	case in.Bytes == 0:
		found = "empty"
	case in.Kind == header.Unknown:
		found = "in no known format"
	}
	return tools.Errorf(tools.InvalidArgs, "%s is not %s: it is %s", names.Quote(in.Path), wanted, strings.TrimSpace(found))
}

func extension(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

// checkEnding refuses a name that would mislead about what is in the file.
func checkEnding(name string, extensions ...string) error {
	if name == "" || slices.Contains(extensions, extension(name)) {
		return nil
	}
	return tools.Errorf(tools.InvalidArgs, "%s does not end in .%s", names.Quote(name), strings.Join(extensions, " or .")).
		WithHint("change its ending, or leave the path out")
}

// checkPlace refuses a path that the workspace would, before work is spent on its file.
func (f *family) checkPlace(name string) error {
	if name == "" {
		return nil
	}
	return f.files.CheckWrite(name)
}

// save writes what a tool made. With no name it joins the newest few in recent/folder.
func (f *family) save(name, folder string, data []byte, info header.Info) (described, error) {
	named := name != ""
	if !named {
		name = "recent/" + folder + "/" + time.Now().UTC().Format("20060102T150405.000000Z.") + strings.Replace(info.Format, "jpeg", "jpg", 1)
	}
	err := f.files.WriteFile(name, data)
	if err == nil && !named {
		err = f.files.Prune(name, f.Keep)
	}
	return described{name, int64(len(data)), info}, err
}

// parseSize reads WIDTHxHEIGHT.
func parseSize(size string) (width, height int, err error) {
	const maxSide = 16384
	across, down, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(size), "×", "x"), "x")
	width, _ = strconv.Atoi(strings.TrimSpace(across))
	height, _ = strconv.Atoi(strings.TrimSpace(down))
	if min(width, height) < 1 || max(width, height) > maxSide {
		return 0, 0, tools.Errorf(tools.InvalidArgs, "%s is not a size", names.Quote(size)).
			WithHint(`give a width and height of 1 to %d pixels, as in "1024x768"`, maxSide)
	}
	return width, height, nil
}

func needs(classes ...tools.Class) tools.Needs { return tools.Needs{All: classes} }
