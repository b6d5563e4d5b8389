package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// requirements are what a skill is inactive without.
type requirements struct {
	programs, anyProgram, variables, systems []string
}

func (s *skill) readNeeds(table field) {
	requires := table.at("requires")
	s.needs.programs = append(s.needs.programs, requires.at("bins").words()...)
	s.needs.anyProgram = append(s.needs.anyProgram, requires.at("anyBins").words()...)
	s.needs.variables = append(s.needs.variables, requires.at("env").words()...)
	s.needs.systems = append(s.needs.systems, table.at("os").words()...)
	for _, entry := range table.at("env").list() {
		if entry.at("required").flag(true) {
			s.needs.variables = append(s.needs.variables, entry.words()...)
		}
	}
	for _, entry := range table.at("install").list() {
		if entry.entries() != nil {
			s.recipes = append(s.recipes, readRecipe(entry))
		}
	}
}

func suitsHost(systems []string) bool {
	return len(systems) == 0 || slices.ContainsFunc(systems, func(system string) bool {
		return strings.Replace(strings.ToLower(system), "macos", "darwin", 1) == runtime.GOOS
	})
}

// depsDir holds what a skill's recipes install. It outlives an update of the skill.
func (l *Library) depsDir(s *skill) string { return filepath.Join(l.dir, ".deps", s.id()) }

// unfinished names the file that is there while a recipe runs, and after a power cut.
func (l *Library) unfinished(s *skill) string { return l.depsDir(s) + ".unfinished" }

// has reports whether the skill's commands would find a program.
func (l *Library) has(s *skill, program string) bool {
	if strings.Contains(program, "/") { // a skill may not ask which files the host has
		return false
	}
	marker, _ := os.Stat(l.unfinished(s))
	return sandbox.Find(program) != "" || marker == nil && sandbox.Find(filepath.Join(l.depsDir(s), "bin", program)) != ""
}

func (l *Library) missing(s *skill, programs []string) []string {
	return slices.DeleteFunc(slices.Clone(programs), func(program string) bool { return l.has(s, program) })
}

// variables are those that the config gives the skill, and that are set.
func (l *Library) variables(s *skill) map[string]string {
	given := map[string]string{}
	if s.origin.Untrusted {
		return given
	}
	for name, list := range l.options().Env {
		for _, variable := range list {
			if value := os.Getenv(variable); slug(name) == s.id() && value != "" {
				given[variable] = value
			}
		}
	}
	return given
}

// gaps say why a skill is inactive, and what to do.
type gaps struct{ reasons, fixes []string }

func (g *gaps) add(reason, fix string) {
	if g.reasons = append(g.reasons, reason); !slices.Contains(g.fixes, fix) {
		g.fixes = append(g.fixes, fix)
	}
}

func (g gaps) err() error {
	if len(g.reasons) == 0 {
		return nil
	}
	return tools.Errorf(tools.Unavailable, "the skill is inactive: %s", strings.Join(g.reasons, "; ")).WithHint("%s", strings.Join(g.fixes, "; "))
}

func (l *Library) unmet(s *skill, moreVariables ...string) gaps {
	g := gaps{reasons: []string{}}
	if !suitsHost(s.needs.systems) {
		g.add("it is for "+strings.Join(s.needs.systems, " or "), "use it on such a host")
	}
	install := "install what it needs in /usr/bin or /usr/local/bin"
	if len(s.recipes) > 0 {
		install = "run `edgeclaw skills deps " + s.id() + "`"
	}
	for _, program := range l.missing(s, s.needs.programs) {
		g.add("the program "+program+" is missing", install)
	}
	if either := s.needs.anyProgram; len(either) > 0 && len(l.missing(s, either)) == len(either) {
		g.add("it needs one of "+strings.Join(either, ", "), install)
	}
	given := l.variables(s)
	for _, variable := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.needs.variables, moreVariables)))) {
		switch {
		case s.origin.Untrusted:
			g.add("it is not given the variable "+variable+", because "+untrustedReason, s.howToTrust())
		case given[variable] == "":
			g.add("it is not given the variable "+variable,
				fmt.Sprintf("set %s in edgeclaw's environment, and list it for %s under [skills.env] in config.toml", variable, s.id()))
		}
	}
	return g
}
