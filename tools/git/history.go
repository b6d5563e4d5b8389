package git

import (
	"context"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

type log struct {
	Commits []commit `json:"commits"`
	// Text is the same log in the format that was asked for.
	Text      string `json:"text,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
}

type commit struct {
	Hash    string `json:"hash"`
	Author  string `json:"author"`
	Email   string `json:"email"`
	Date    string `json:"date"`
	Message string `json:"message"`
	Body    string `json:"body,omitempty"`
}

// lines splits a record into so many fields, of which only the last may hold line ends.
func lines(record string, count int) []string {
	fields := make([]string, count)
	for i, field := range strings.SplitN(record, "\n", count) {
		fields[i] = plaintext.Shorten(strings.TrimSpace(field), 2000)
	}
	return fields
}

func (r *repository) log(ctx context.Context, args arguments) (result log, err error) {
	which := []string{"--max-count=" + strconv.Itoa(args.Limit)}
	if args.Branch != "" {
		which = append(which, args.Branch)
	}
	which = append(append(which, "--"), args.paths()...)
	var size budget
	result.Commits = []commit{}
	result.Truncated, err = r.scan(ctx, 0, func(record string) bool {
		f := lines(record, 6)
		result.Commits = append(result.Commits, commit{f[0], f[1], f[2], f[3], f[4], f[5]})
		return size.fits(70, f...)
	}, append([]string{"log", "-z", "--format=%H%n%an%n%ae%n%aI%n%s%n%b"}, which...)...)
	if err != nil && strings.Contains(err.Error(), "does not have any commits yet") {
		return result, nil
	}
	if err != nil || args.Format == "" {
		return result, err
	}
	text, cut, err := r.formatted(ctx, args.Format, which)
	result.Text, result.Truncated = text, result.Truncated || cut
	return result, err
}

type branches struct {
	// Current is empty when HEAD is detached.
	Current   string   `json:"current"`
	Detached  bool     `json:"detached,omitempty"`
	Branches  []branch `json:"branches"`
	Truncated bool     `json:"truncated,omitempty"`
}

type branch struct {
	Name    string `json:"name"`
	Current bool   `json:"current"`
	Hash    string `json:"hash"`
}

func (r *repository) branches(ctx context.Context) (branches, error) {
	current, err := r.text(ctx, "", "branch", "--show-current")
	if err != nil {
		return branches{}, err
	}
	var size budget
	result := branches{Current: current, Detached: current == "", Branches: []branch{}}
	result.Truncated, err = r.scan(ctx, '\n', func(record string) bool {
		hash, name, _ := strings.Cut(record, " refs/heads/")
		result.Branches = append(result.Branches, branch{name, name == current, hash})
		return size.fits(30, record)
	}, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads")
	return result, err
}

type stashes struct {
	Stashes   []stash `json:"stashes"`
	Truncated bool    `json:"truncated,omitempty"`
}

type stash struct {
	Index   int    `json:"index"`
	Date    string `json:"date"`
	Message string `json:"message"`
}

func (r *repository) stashes(ctx context.Context) (result stashes, err error) {
	var size budget
	result.Stashes = []stash{}
	result.Truncated, err = r.scan(ctx, 0, func(record string) bool {
		f := lines(record, 2)
		result.Stashes = append(result.Stashes, stash{len(result.Stashes), f[0], f[1]})
		return size.fits(40, f...)
	}, "stash", "list", "-z", "--format=%aI%n%gs")
	return result, err
}
