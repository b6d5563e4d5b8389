package media

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type cameraArguments struct {
	Path   string `json:"path,omitempty" alias:"filename" jsonschema:"a .jpg file to write"`
	Camera string `json:"camera,omitempty" alias:"device" max:"16" jsonschema:"0 for a Pi camera, video0 for a USB one"`
	Size   string `json:"size,omitempty" max:"16" jsonschema:"such as 1280x720"`
}

// A camera is a program and what it calls the device.
type camera struct{ program, device string }

func (f *family) cameraTool() *tools.Tool {
	return tools.New(tools.Spec[cameraArguments]{
		Name:        "camera_capture",
		Description: "Take a photo with this host's camera.",
		Risk:        []tools.Class{tools.Capture, tools.Write},
		Needs: func(args cameraArguments) (tools.Needs, error) {
			_, err := callersCamera(args.Camera)
			if err == nil && args.Size != "" {
				_, _, err = parseSize(args.Size)
			}
			return needs(tools.Capture, tools.Write), cmp.Or(err, checkEnding(args.Path, "jpg", "jpeg"))
		},
		Available: func() error {
			_, err := cameras(f.Camera)
			return err
		},
	}, f.photograph)
}

// callersCamera rebuilds a camera's name from its number, so that a caller names no other file.
func callersCamera(name string) (string, error) {
	digits, v4l2 := strings.CutPrefix(strings.TrimPrefix(name, "/dev/"), "video")
	switch number, err := strconv.ParseUint(digits, 10, 8); {
	case name == "":
		return "", nil
	case err == nil && v4l2:
		return fmt.Sprint("/dev/video", number), nil
	case err == nil && digits == name:
		return fmt.Sprint(number), nil
	}
	return "", tools.Errorf(tools.InvalidArgs, "%s is not a camera", names.Quote(name)).
		WithHint(`give a Pi camera's number, such as "0", or a V4L2 device, such as "video0"`)
}

// cameras lists those to try. With no name there can be two, because Raspberry Pi OS
// has rpicam-still whether or not a camera is on the ribbon.
func cameras(name string) (found []camera, err error) {
	if rpicam := onPath("rpicam-still", "libcamera-still"); !filepath.IsAbs(name) && rpicam != "" {
		found = append(found, camera{rpicam, cmp.Or(name, "0")})
	} else if name != "" && !filepath.IsAbs(name) {
		return nil, tools.Errorf(tools.Unavailable, "rpicam-still, which runs a Pi camera, is not installed").
			WithHint(`sudo apt install rpicam-apps-lite; a USB camera is "/dev/video%s"`, name)
	}
	device := name
	if name == "" {
		// A Pi's codecs are /dev/video* too, but only USB cameras are listed by id.
		plugged, _ := filepath.Glob("/dev/v4l/by-id/*-video-index0")
		device = append(plugged, "/dev/video0")[0]
	}
	switch info, err := os.Stat(device); {
	case name != "" && len(found) > 0:
	case err == nil && info.Mode()&fs.ModeCharDevice != 0 && onPath("ffmpeg") != "":
		found = append(found, camera{"ffmpeg", device})
	case len(found) > 0:
	case err != nil || info.Mode()&fs.ModeCharDevice == 0:
		return nil, tools.Errorf(tools.Unavailable, "there is no camera at %s", device).
			WithHint("plug in a USB camera, set camera under [media] in config.toml, or for a Pi camera: sudo apt install rpicam-apps-lite")
	default:
		return nil, tools.Errorf(tools.Unavailable, "ffmpeg, which reads a USB camera, is not installed").WithHint("sudo apt install ffmpeg")
	}
	return found, nil
}

// command prints a JPEG, once the exposure has had time to settle.
func (c camera) command(size string) []string {
	width, height, unsized := parseSize(size)
	if c.program != "ffmpeg" {
		command := []string{c.program, "--nopreview", "--timeout", "1500", "--camera", c.device, "--encoding", "jpg", "--output", "-"}
		if unsized == nil {
			command = append(command, "--width", strconv.Itoa(width), "--height", strconv.Itoa(height))
		}
		return command
	}
	command := []string{"ffmpeg", "-nostdin", "-v", "error", "-f", "v4l2"}
	if unsized == nil {
		command = append(command, "-video_size", fmt.Sprintf("%dx%d", width, height))
	}
	return append(command, "-i", c.device, "-vf", "trim=start_frame=10", "-frames:v", "1", "-c:v", "mjpeg", "-q:v", "2", "-f", "image2pipe", "pipe:1")
}

func (f *family) photograph(ctx context.Context, args cameraArguments) (described, error) {
	name, _ := callersCamera(args.Camera) // Needs has checked it
	candidates, err := cameras(cmp.Or(name, f.Camera))
	if err = cmp.Or(err, f.checkPlace(args.Path)); err != nil {
		return described{}, err
	}
	if err := f.cameraTurn.Take(ctx); err != nil {
		return described{}, err
	}
	defer f.cameraTurn.Give()
	const hint = "check the camera's cable, that nothing else uses it, and that edgeclaw's user is in the group video"
	var failure error
	for _, c := range candidates {
		picture, err := unconfined(ctx, c.program, hint, c.command(args.Size))
		switch {
		case err == nil:
			return f.saveCapture(args.Path, "camera", c.program, picture)
		case failure == nil:
			failure = err
		default:
			failure = fmt.Errorf("%w; %w", failure, err)
		}
	}
	return described{}, failure
}
