// Package sketch compiles an Arduino sketch with whichever toolchain the host
// has. It runs in the sandbox, because a compiler quotes any file that a sketch
// includes.
package sketch

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// timeLimit has room for a Pi Zero, which builds the whole core each time.
	timeLimit = 10 * time.Minute
	maxOutput = 256 << 10
)

// Compiler compiles sketches. It is safe for concurrent use.
type Compiler struct {
	// Sandbox has no Workspace: each build gets a temporary one.
	Sandbox sandbox.Options
	// Libraries has a folder for each library that every sketch may use. It may be nil.
	Libraries fs.FS
	// UserHome holds the Arduino folder with the user's libraries, and arduino-cli's own.
	UserHome string
}

// Compile returns the ELF of a sketch, built for a board such as "arduino:avr:uno".
func (c Compiler) Compile(ctx context.Context, fqbn, code string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "edgeclaw-sketch-")
	if err == nil {
		defer os.RemoveAll(folder)
		folder, err = filepath.EvalSymlinks(folder)
	}
	code = plaintext.Decode([]byte(code))
	build := workspace.New(folder)
	if err == nil {
		err = cmp.Or(build.WriteFile("sketch/sketch.ino", []byte(code)), os.Mkdir(folder+"/out", 0o700), os.Mkdir(folder+"/libraries", 0o700))
	}
	if err == nil && c.Libraries != nil {
		err = os.CopyFS(folder+"/libraries", c.Libraries)
	}
	if err != nil {
		return nil, tools.Errorf(tools.Unavailable, "a build needs a temporary folder: %v", err).WithHint("make room there, or set TMPDIR")
	}
	args, show, err := c.command(folder, fqbn)
	if err != nil {
		return nil, err
	}
	options := c.Sandbox
	options.Workspace, options.Show = folder, show
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	tools.Report(ctx, tools.Progress{Stage: "compile", Note: filepath.Base(args[0])})
	var output firstOutput
	result, err := sandbox.New(options).Run(ctx, sandbox.Command{Args: args, Stdout: &output, Stderr: &output})
	if err != nil {
		return nil, fmt.Errorf("compiling: %w", err)
	}
	if result.ExitCode != 0 {
		return nil, explain(strings.ReplaceAll(output.text.String(), folder+"/", ""), code)
	}
	return build.ReadFile("out/sketch.ino.elf", boards.MaxImageFile)
}

// command returns what to run, and what it must be able to read beside the system.
func (c Compiler) command(folder, fqbn string) (args, show []string, err error) {
	const debianCore = "/usr/share/arduino/hardware"
	libraries := []string{folder + "/libraries"}
	if own := filepath.Join(c.UserHome, "Arduino/libraries"); c.UserHome != "" && exists(own) {
		libraries, show = append(libraries, own), []string{own}
	}
	withLibraries := func(flag string, args ...string) []string {
		for _, library := range libraries {
			args = append(args, flag, library)
		}
		return append(args, folder+"/sketch/sketch.ino")
	}
	if builder, err := exec.LookPath("arduino-builder"); err == nil && strings.HasPrefix(fqbn, "arduino:avr:") && exists(debianCore+"/arduino/avr") {
		// Debian's avr-gcc lacks DECIMAL_DIG, and by default writes stabs, which say less than DWARF.
		return withLibraries("-libraries", builder, "-compile", "-fqbn", fqbn, "-build-path", folder+"/out", "-tools", "/usr/bin",
			"-hardware", "/usr/share/arduino-builder", "-hardware", debianCore,
			"-prefs", "compiler.cpp.extra_flags=-gdwarf-2 -DDECIMAL_DIG=__DECIMAL_DIG__", "-prefs", "compiler.c.elf.extra_flags=-gdwarf-2",
		), show, nil
	}
	cli, err := exec.LookPath("arduino-cli")
	if err == nil {
		cli, err = filepath.EvalSymlinks(cli)
	}
	if err != nil {
		return nil, nil, tools.Errorf(tools.Unavailable, "this host has no compiler for %s", fqbn).
			WithHint("for an AVR board, `sudo apt install arduino-builder arduino-core-avr`; for any other, install arduino-cli and the board's core")
	}
	// arduino-cli writes to its data folder, so it gets one of links to the user's.
	data := filepath.Join(c.UserHome, ".arduino15")
	entries, _ := os.ReadDir(data)
	err = os.Mkdir(folder+"/.arduino15", 0o700)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && (name == "packages" || strings.Contains(name, "_index.json")) {
			show = append(show, filepath.Join(data, name))
			err = os.Symlink(filepath.Join(data, name), filepath.Join(folder, ".arduino15", name))
		}
	}
	return withLibraries("--libraries", cli, "compile", "--no-color", "--fqbn", fqbn, "--build-path", folder+"/out"), append(show, cli), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// firstOutput keeps the start, since a compiler's first errors cause the rest.
type firstOutput struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *firstOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(data[:min(len(data), maxOutput-o.text.Len())])
	return len(data), nil
}
