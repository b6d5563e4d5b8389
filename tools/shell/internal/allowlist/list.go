// Package allowlist judges, before it runs, whether a bash command starts only listed
// programs. It accepts the part of the language whose meaning it can be sure of, and
// refuses the rest with the reason.
package allowlist

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// wrappers exist to run another program, which their arguments or input name.
const wrappers = `sh bash rbash dash ash zsh ksh mksh fish csh tcsh busybox toybox env xargs parallel sudo doas su runuser pkexec
	time timeout nice ionice chrt taskset nohup setsid stdbuf flock watch chroot unshare nsenter setpriv prlimit setarch
	strace ltrace script run-parts systemd-run`

// List has the names and absolute paths of the allowed programs. Nil allows any.
type List []string

// Check reports the first entry that cannot be honoured.
func (l List) Check(workspace string) error {
	for _, entry := range l {
		if cause, fix := faultOf(entry, workspace); cause != "" {
			return tools.Errorf(tools.InvalidArgs, "allowed_commands cannot hold %s, which %s", names.Quote(entry), cause).WithHint("%s", fix)
		}
	}
	return nil
}

// Sound is the list without the entries that [List.Check] would report.
func (l List) Sound(workspace string) List {
	return slices.DeleteFunc(slices.Clone(l), func(entry string) bool { return List{entry}.Check(workspace) != nil })
}

func faultOf(entry, workspace string) (cause, fix string) {
	const forAny = "leave allowed_commands out to allow any program"
	switch {
	case entry == "" || entry[0] == '-' || strings.ContainsAny(entry, "*?,") || !filepath.IsAbs(entry) && strings.ContainsAny(entry, " \t\r\n"):
		return "is not one program's name", `list each by itself, with no arguments, as in ["ls", "git"]; ` + forAny
	case among(filepath.Base(entry), wrappers) || among(entry, opaqueBuiltins):
		return "would let a command run any program", "take it out, or " + forAny
	case strings.Contains(entry, "/") && (!filepath.IsAbs(entry) || strings.HasPrefix(filepath.Clean(entry), filepath.Clean(workspace)+"/")):
		return "is in the workspace, where a caller could replace it", "move it to /usr/local/bin, and list its name"
	}
	return "", ""
}

// Program judges a program that is run with no shell.
func (l List) Program(name string, args []string) error {
	if l == nil {
		return nil
	}
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = word{text: arg, fixed: true, single: true}
	}
	return l.program(name, words)
}

func (l List) program(name string, args []word) error {
	base := filepath.Base(name)
	switch {
	case among(base, wrappers):
		return unjudged(names.Quote(name)+" runs other programs", "run the program itself")
	case slices.Contains(l, name):
	case !slices.Contains(l, base):
		allowed := "no program is allowed"
		if len(l) > 0 {
			allowed = "allowed: " + strings.Join(l, ", ")
		}
		return tools.Errorf(tools.Denied, "%s is not an allowed command", names.Quote(name)).
			WithHint("%s; allowed_commands under [shell] in config.toml is the list", allowed)
	case !sandbox.OnPath(strings.TrimSuffix(name, "/"+base)):
		return tools.Errorf(tools.Denied, "%s is not the system's %s, which is the one allowed", names.Quote(name), base).
			WithHint("write %s with no folder", base)
	}
	// Many programs can be told to run another. This one is on most lists, and is often told to.
	if base == "find" && slices.ContainsFunc(args, func(arg word) bool {
		return arg.mayBe("-exec") || arg.mayBe("-execdir") || arg.mayBe("-ok") || arg.mayBe("-okdir")
	}) {
		return unjudged("find runs other programs with -exec or -ok, which a computed argument could be too",
			`pipe it into a "while read" loop; quote patterns, and write "./$folder"`)
	}
	return nil
}

func unjudged(cause, fix string) error {
	return tools.Errorf(tools.Denied, "allowed_commands cannot judge this command: %s", cause).WithHint("%s", fix)
}

// among reports whether name is one of the words.
func among(name, words string) bool {
	for word := range strings.FieldsSeq(words) {
		if word == name {
			return true
		}
	}
	return false
}

func (j *judge) refuse(fix, format string, args ...any) {
	j.fail(unjudged(fmt.Sprintf(format, args...), fix))
}

func (j *judge) fail(err error) {
	if j.err == nil {
		j.err = err
	}
}
