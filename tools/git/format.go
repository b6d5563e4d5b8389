package git

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// checkFormat refuses the placeholders that make git start a program, or pad a line to gigabytes.
func checkFormat(format string) error {
	named := []string{"", "oneline", "short", "medium", "full", "fuller", "reference", "email", "raw"}
	if slices.Contains(named, format) {
		return nil
	}
	const hint = `give placeholders, as in "%h %an %s", or one of `
	refuse := func(cause string) error {
		return tools.Errorf(tools.InvalidArgs, "the format %s %s", names.Quote(format), cause).WithHint("%s%s", hint, strings.Join(named[1:], ", "))
	}
	switch {
	case !strings.Contains(format, "%"):
		return refuse("is not one of git's, and has no placeholder")
	case strings.ContainsRune(format, 0):
		return refuse("holds a NUL character")
	case regexp.MustCompile(`%[-+ ]?(G|\(describe)`).MatchString(format):
		return refuse("has %G or %(describe), for which git would run another program")
	case regexp.MustCompile(`%[-+ ]?(w|[<>|]+)\([^)]*\d{4}`).MatchString(format):
		return refuse("has a width above 999")
	}
	return nil
}

// formatted is a log as git prints it. A second run keeps a caller's format out of the records that are parsed.
func (r *repository) formatted(ctx context.Context, format string, which []string) (_ string, cut bool, _ error) {
	var size budget
	var printed []string
	stopped, err := r.scan(ctx, '\n', func(record string) bool {
		line := plaintext.Shorten(record, 2000)
		printed, cut = append(printed, line), cut || line != record
		return size.fits(2, line)
	}, append([]string{"log", "--format=" + terminated(format)}, which...)...)
	return strings.Join(printed, "\n"), cut || stopped, err
}

// terminated has the last commit end in a line break, like the others.
func terminated(format string) string {
	if rest, separates := strings.CutPrefix(format, "format:"); separates {
		return "tformat:" + rest
	}
	return format
}
