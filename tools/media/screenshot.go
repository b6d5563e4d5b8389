package media

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

type screenshotArguments struct {
	Path   string `json:"path,omitempty" alias:"filename" jsonschema:"a .png file to write"`
	Region string `json:"region,omitempty" enum:"screen,window,selection" default:"screen"`
}

func (f *family) screenshotTool() *tools.Tool {
	return tools.New(tools.Spec[screenshotArguments]{
		Name:        "screenshot",
		Description: "Save a picture of this host's screen.",
		Risk:        []tools.Class{tools.Capture, tools.Write},
		Needs: func(args screenshotArguments) (tools.Needs, error) {
			return needs(tools.Capture, tools.Write), checkEnding(args.Path, "png")
		},
		Available: func() error {
			_, _, err := f.screenGrabber()
			return err
		},
	}, f.screenshot)
}

// screenGrabber chooses the program, and the variable that tells it the display.
func (f *family) screenGrabber() (program, display string, err error) {
	if runtime.GOOS == "darwin" {
		return "screencapture", "", nil
	}
	switch display = cmp.Or(f.Display, os.Getenv("WAYLAND_DISPLAY"), os.Getenv("DISPLAY")); {
	case display == "":
		return "", "", tools.Errorf(tools.Unavailable, "there is no display to take a picture of").
			WithHint(`if this host has a desktop, set display = ":0" or "wayland-0" under [media] in config.toml`)
	case strings.Contains(display, ":"):
		if program = onPath("scrot", "import", "ffmpeg"); program == "" {
			err = tools.Errorf(tools.Unavailable, "no program that captures an X display is installed").WithHint("sudo apt install scrot")
		}
		return program, "DISPLAY=" + display, err
	}
	if program = onPath("grim"); program == "" {
		err = tools.Errorf(tools.Unavailable, "grim, which captures a Wayland display, is not installed").WithHint("sudo apt install grim")
	}
	return program, "WAYLAND_DISPLAY=" + display, err
}

// screenCommand prints a PNG. It is nil if the program cannot take that region.
func screenCommand(program, display, region string) []string {
	switch program {
	case "screencapture": // it can only write a file
		const script = `d=$(mktemp -d) || exit; trap 'rm -r "$d"' EXIT; screencapture -x -t png "$@" "$d/s.png" && cat "$d/s.png"`
		return append([]string{"/bin/sh", "-c", script, "sh"}, map[string][]string{"window": {"-w"}, "selection": {"-s"}}[region]...)
	case "scrot":
		return append(append([]string{"scrot", "--silent"}, map[string][]string{"window": {"--focused"}, "selection": {"--select"}}[region]...), "-")
	}
	switch {
	case region != "screen":
		return nil
	case program == "grim":
		return []string{"grim", "-t", "png", "-"}
	case program == "import":
		return []string{"import", "-silent", "-window", "root", "png:-"}
	}
	return []string{
		"ffmpeg", "-nostdin", "-v", "error", "-f", "x11grab", "-draw_mouse", "0", "-i", strings.TrimPrefix(display, "DISPLAY="),
		"-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "pipe:1",
	}
}

func (f *family) screenshot(ctx context.Context, args screenshotArguments) (described, error) {
	program, display, err := f.screenGrabber()
	if err = cmp.Or(err, f.checkPlace(args.Path)); err != nil {
		return described{}, err
	}
	command := screenCommand(program, display, args.Region)
	if command == nil {
		return described{}, tools.Errorf(tools.Unavailable, "%s takes only the whole screen", program).
			WithHint(`leave "region" out; a window or selection needs X with scrot, or macOS`)
	}
	hint := "edgeclaw must run as the desktop's user; check display under [media] in config.toml"
	if args.Region != "screen" {
		hint = `a window must have the focus, or someone must make the selection: try with "region" left out`
	}
	picture, err := unconfined(ctx, program, hint, command, display)
	if err != nil {
		return described{}, err
	}
	return f.saveCapture(args.Path, "screenshots", program, picture)
}

func (f *family) saveCapture(name, folder, program string, picture []byte) (described, error) {
	info, ok := wholePicture(picture)
	if !ok {
		return described{}, tools.Errorf(tools.Failed, "what %s made is not a whole picture", program).WithHint("try again, and then try %s by hand", program)
	}
	return f.save(name, folder, picture, info)
}
