package main

import (
	"bytes"
	"cmp"
	"regexp"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxAnswer  = 4096
	initHeader = "# Written by edgeclaw init. config.toml.example describes every key.\n"
)

// initDraft is the config that init will write. It always loads.
type initDraft struct {
	path    string
	old     config.Original
	replace bool

	head, kept, added string
	// base is what kept says, and loaded what the whole draft does.
	base, loaded *config.Config
}

func openInitDraft(home config.Home, path string, replace bool) (_ *initDraft, err error) {
	d := &initDraft{path: cmp.Or(path, home.Config()), replace: replace}
	if d.old, err = config.ReadOriginal(d.path); err != nil {
		return nil, err
	}
	if !replace {
		d.kept = string(plaintext.Clean(d.old.Text))
	}
	if d.kept == "" {
		d.head = initHeader
	} else if d.kept[len(d.kept)-1] != '\n' {
		d.kept += "\n"
	}
	if d.base, err = config.Parse(home, d.path, []byte(d.kept)); err == nil {
		err = app.CheckDraft(d.base)
	}
	if err != nil {
		failure := *tools.AsError(err)
		failure.Hint += "; or start afresh with --replace, which keeps a copy"
		return nil, &failure
	}
	d.loaded = d.base
	return d, nil
}

func (d *initDraft) text() []byte { return []byte(d.head + d.kept + d.added) }

func (d *initDraft) setName(name string) error {
	next := *d
	lines, err := tomlLines(textSettings("device", name))
	next.head += lines
	return cmp.Or(err, d.become(next))
}

// add leaves the draft as it was if the table is refused.
func (d *initDraft) add(heading string, settings []config.Setting) error {
	lines, err := tomlLines(settings)
	if err != nil {
		return err
	}
	next := *d
	next.added += "\n" + heading + "\n" + lines
	return d.become(next)
}

func tomlLines(settings []config.Setting) (lines string, _ error) {
	for _, setting := range settings {
		if text, _ := setting.Value.(string); len(text) > maxAnswer || !utf8.ValidString(text) {
			return "", usagef("%s is not UTF-8 text of at most %d bytes", setting.Key, maxAnswer).WithHint("check what was pasted, and its encoding")
		}
		lines += setting.String() + "\n"
	}
	return lines, nil
}

func (d *initDraft) become(next initDraft) (err error) {
	if next.loaded, err = config.Parse(d.base.Home, d.path, next.text()); err == nil {
		err = app.CheckDraft(next.loaded)
	}
	if err == nil {
		*d = next
	}
	return d.withoutLine(err)
}

// withoutLine takes the place out of a fault, since no file has that line yet.
func (d *initDraft) withoutLine(err error) error {
	if err == nil {
		return nil
	}
	failure := *tools.AsError(err)
	if rest, placed := bytes.CutPrefix([]byte(failure.Message), []byte(d.path)); placed {
		failure.Message = string(regexp.MustCompile(`^: (line \d+: )?`).ReplaceAll(rest, nil))
	}
	return &failure
}

func (d *initDraft) save() (written bool, backup string, err error) {
	if d.kept != "" && d.head+d.added == "" {
		return false, "", nil
	}
	backup, err = d.old.Replace(d.text(), d.replace)
	return err == nil, backup, err
}
