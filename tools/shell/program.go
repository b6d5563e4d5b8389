package shell

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// checkProgram keeps "started" from being said of what cannot start.
func checkProgram(ctx context.Context, box *sandbox.Sandbox, dir string, args startArguments) error {
	path, local := args.Command, ""
	if strings.Contains(path, "/") && !filepath.IsAbs(path) {
		if path = filepath.Join(args.Workdir, path); !filepath.IsAbs(path) {
			path, local = dir+"/"+path, path
		}
	}
	if found := sandbox.Find(path); found != "" && !strings.HasPrefix(args.Command, "-") {
		found, _ = filepath.Abs(found) // it fails only with no current folder, where nothing is found
		// What is hidden is answered as what is absent, so that nobody learns which it is.
		if hidden, err := box.Hides(ctx, found); err != nil {
			return err
		} else if !hidden {
			return checkFirstLine(dir, local)
		}
	}
	err := tools.Errorf(tools.NotFound, "there is no program %s that a command can reach", names.Quote(args.Command))
	if strings.ContainsAny(args.Command, " \t") {
		return err.WithHint(`give the program alone, as in "command": "tail", "args": ["-f", "log"]`)
	}
	return err.WithHint("install it under /usr or /opt; a workspace file must be executable, and be given as ./NAME")
}

// checkFirstLine explains a workspace script that was saved on Windows, of which the kernel says only "no such file".
func checkFirstLine(dir, name string) error {
	file, _, err := workspace.New(dir).Open(name)
	if err != nil {
		return nil // it is no workspace file, or may be run but not read
	}
	defer file.Close()
	start := make([]byte, 256) // as much as Linux reads
	count, _ := file.Read(start)
	line, _, _ := strings.Cut(string(start[:count]), "\n")
	if strings.HasPrefix(line, "\uFEFF#!") || strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r") {
		return tools.Errorf(tools.Failed, "%s cannot run, since its #! line has a byte order mark or ends in CRLF", names.Quote(name)).
			WithHint(`save it with LF line ends and no mark, or give its interpreter as "command" and the file in "args"`)
	}
	return nil
}
