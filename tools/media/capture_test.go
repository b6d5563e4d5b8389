package media

import (
	"bytes"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// installOnly makes these shell scripts the only programs on the PATH.
func installOnly(t *testing.T, scripts map[string]string) {
	folder := t.TempDir()
	for name, script := range scripts {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o700))
	}
	t.Setenv("PATH", folder)
}

func TestScreenshotOfAnXDisplay(t *testing.T) {
	server := testenv.Start(t, exec.Command(testenv.Program(t, "Xvfb", "xvfb"), "-displayfd", "1", "-screen", "0", "320x200x24", "-wr", "-noreset", "-nolisten", "tcp"))
	var display string
	server.Until("the display's number", func() bool {
		for line := range strings.Lines(server.Output()) {
			if strings.TrimLeft(line, "0123456789") == "\n" && line != "\n" {
				display = ":" + strings.TrimSpace(line)
			}
		}
		return display != ""
	})
	t.Cleanup(func() { server.Stop(os.Interrupt) }) // so that it removes its socket
	for program, debianPackage := range map[string]string{"scrot": "scrot", "import": "imagemagick", "ffmpeg": "ffmpeg"} {
		t.Run(program, func(t *testing.T) {
			installOnly(t, map[string]string{program: "exec " + testenv.Program(t, program, debianPackage) + ` "$@"`})
			r := newRig(t, Options{Display: display})
			r.gives("screenshot", object{"filename": "s.png"}, object{"format": "png", "width": 320, "height": 200})
			picture, err := png.Decode(bytes.NewReader(r.read("s.png")))
			testenv.Must(t, err)
			if red, _, _, _ := picture.At(9, 9).RGBA(); red != 0xffff {
				t.Errorf("a white screen came out as %v", picture.At(9, 9))
			}
			if program == "scrot" {
				r.refuses("screenshot", object{"region": "window"}, tools.Failed, "must have the focus")
			}
		})
	}
}

func TestScreenshotSaysWhatItLacks(t *testing.T) {
	t.Setenv("DISPLAY", "")
	t.Setenv("WAYLAND_DISPLAY", "")
	t.Setenv("SOME_API_KEY", "secret")
	installOnly(t, map[string]string{"grim": `echo "$WAYLAND_DISPLAY$SOME_API_KEY $*" >&2; exit 1`})
	newRig(t, Options{}).refuses("screenshot", object{}, tools.Unavailable, "no display")
	newRig(t, Options{Display: ":0"}).refuses("screenshot", object{}, tools.Unavailable, "apt install scrot")
	r := newRig(t, Options{Display: "wayland-7"})
	r.refuses("screenshot", object{}, tools.Failed, "wayland-7 -t png -")
	r.refuses("screenshot", object{"region": "window"}, tools.Unavailable, "whole screen")
	r.needs("screenshot", object{}, "[capture write]")
}

func TestUSBCamera(t *testing.T) {
	// The real ffmpeg gets our options, with a test pattern for the device.
	installOnly(t, map[string]string{"ffmpeg": `[ "$4 $5 $6 $7 $8 $9" = "-f v4l2 -video_size 64x48 -i /dev/null" ] || exit 9
shift 9; exec ` + testenv.Program(t, "ffmpeg", "ffmpeg") + ` -v error -f lavfi -i testsrc=s=64x48 "$@"`})
	r := newRig(t, Options{Camera: os.DevNull})
	r.gives("camera_capture", object{"size": "64x48"}, object{"format": "jpeg", "width": 64})
	r.needs("camera_capture", object{}, "[capture write]")
	for _, name := range []string{"/dev/null", "a.mp4", "file:a", "video0/../null", "-1", "/dev/0"} {
		r.refuses("camera_capture", object{"device": name}, tools.InvalidArgs, "not a camera")
	}
	r.refuses("camera_capture", object{"camera": 0}, tools.Unavailable, "rpicam-apps")
	newRig(t, Options{Camera: testenv.Write(t, r.dir, "file", "")}).refuses("camera_capture", object{}, tools.Unavailable, "no camera")
}

func TestPiCamera(t *testing.T) {
	installOnly(t, map[string]string{"rpicam-still": `case $5 in 0) echo "$*" >&2; exit 1;; 1) printf '\377\330\377';; 2) exec cat /dev/zero;; esac`})
	r := newRig(t, Options{})
	r.refuses("camera_capture", object{"size": "640x480"}, tools.Failed, "--nopreview --timeout 1500 --camera 0 --encoding jpg --output - --width 640 --height 480")
	r.refuses("camera_capture", object{"camera": "1"}, tools.Failed, "not a whole picture")
	r.refuses("camera_capture", object{"camera": "2"}, tools.TooLarge, "stopped")
}
