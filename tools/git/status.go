package git

import (
	"context"
	"fmt"
	"strings"
)

type status struct {
	// Branch is empty when HEAD is detached, and Commit before the first one.
	Branch     string  `json:"branch"`
	Commit     string  `json:"commit,omitempty"`
	Detached   bool    `json:"detached,omitempty"`
	Upstream   string  `json:"upstream,omitempty"`
	Ahead      int     `json:"ahead,omitempty"`
	Behind     int     `json:"behind,omitempty"`
	Clean      bool    `json:"clean"`
	Staged     []entry `json:"staged"`
	Unstaged   []entry `json:"unstaged"`
	Conflicted []entry `json:"conflicted,omitempty"`
	// Untracked has a folder, ending in a slash, in place of all that is in it.
	Untracked []string `json:"untracked"`
	Truncated bool     `json:"truncated,omitempty"`

	size budget
	// renamed is the entry whose old name is the next record.
	renamed *entry
}

type entry struct {
	Path   string `json:"path"`
	Status string `json:"status"`
	From   string `json:"from,omitempty"`
}

func (r *repository) status(ctx context.Context, paths []string) (_ *status, err error) {
	s := &status{Clean: true, Staged: []entry{}, Unstaged: []entry{}, Untracked: []string{}}
	s.Truncated, err = r.scan(ctx, 0, s.take, append([]string{"status", "--porcelain=v2", "-z", "--branch", "--ignore-submodules=dirty", "--"}, paths...)...)
	return s, err
}

// take reads one record of porcelain format 2.
func (s *status) take(record string) bool {
	if s.renamed != nil {
		s.renamed.From, s.renamed = shown(record), nil
		return s.size.fits(10, record)
	}
	kind, rest, _ := strings.Cut(record, " ")
	if kind == "#" {
		s.header(rest)
		return true
	}
	s.Clean = false
	if kind == "?" {
		s.Untracked = append(s.Untracked, shown(rest))
		return s.size.fits(3, rest)
	}
	beforePath := map[string]int{"1": 7, "2": 8, "u": 9}[kind]
	fields := strings.SplitN(rest, " ", beforePath+1)
	if beforePath == 0 || len(fields) <= beforePath || len(fields[0]) != 2 {
		return true
	}
	code, path := fields[0], shown(fields[beforePath])
	if kind == "u" {
		s.Conflicted = append(s.Conflicted, entry{Path: path, Status: statusWord(code)})
		return s.size.fits(40, path)
	}
	for side, list := range []*[]entry{&s.Staged, &s.Unstaged} {
		if letter := code[side : side+1]; letter != "." {
			*list = append(*list, entry{Path: path, Status: statusWord(letter)})
			if letter == "R" || letter == "C" {
				s.renamed = &(*list)[len(*list)-1]
			}
		}
	}
	return s.size.fits(40, path)
}

func (s *status) header(line string) {
	switch name, value, _ := strings.Cut(line, " "); {
	case name == "branch.oid" && value != "(initial)":
		s.Commit = value
	case name == "branch.head" && value == "(detached)":
		s.Detached = true
	case name == "branch.head":
		s.Branch = value
	case name == "branch.upstream":
		s.Upstream = value
	case name == "branch.ab":
		_, _ = fmt.Sscanf(value, "+%d -%d", &s.Ahead, &s.Behind) // they stay 0 if git could not count
	}
}

func statusWord(code string) string {
	for pair := range strings.SplitSeq("M modified,A added,D deleted,R renamed,C copied,T type changed,"+
		"UU both modified,AA both added,DD both deleted,AU added by us,UA added by them,DU deleted by us,UD deleted by them", ",") {
		if word, found := strings.CutPrefix(pair, code+" "); found {
			return word
		}
	}
	return code
}
