package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/extend/skills"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/tty"
)

func (c *cli) skillsCommand() *cobra.Command {
	return group("skills", "Install and look at skills",
		c.skillsListCommand(), c.skillsShowCommand(), c.skillsSearchCommand(),
		c.skillsInstallCommand(), c.skillsUpdateCommand(), c.skillsRemoveCommand(), c.skillsDepsCommand())
}

type skill struct {
	Name, Version, Description, Source, Commit string
	Reasons                                    []string `json:"gated_reasons"`
	InstallHint                                string   `json:"install_hint"`
	Tools, Files, Skipped                      []string
	Replaced                                   bool
	TrustHint                                  string `json:"trust_hint"`
	Problems                                   []skills.Problem
	Instructions                               string `json:"skill_md"`
	Text                                       string
	Next                                       int `json:"next_offset"`
}

// skillReport is a list of skills, as they are or as they have just been installed.
type skillReport struct {
	Skills, Installed []skill
	Problems          []skills.Problem
}

func (c *cli) noteSkills(list []skill, problems []skills.Problem) {
	for _, s := range list {
		if len(s.Reasons) > 0 {
			c.terminal.note(fmt.Sprintf("%s is inactive, as %s: %s", s.Name, strings.Join(s.Reasons, " and "), s.InstallHint))
		}
		if s.TrustHint != "" && !strings.Contains(s.InstallHint, s.TrustHint) {
			c.terminal.note(s.Name + " is not trusted, as a model or a remote caller installed it: " + s.TrustHint)
		}
		if len(s.Skipped) > 0 {
			c.terminal.note("left out of " + s.Name + ", as they are not files within it: " + strings.Join(s.Skipped, ", "))
		}
	}
	for _, problem := range problems {
		c.terminal.note(strings.TrimSuffix(problem.Error()+"; "+problem.Fix, "; "))
	}
}

func (c *cli) skillsListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the skills, and say which are inactive or broken", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "skills_list", nil, func(report skillReport) {
				var rows table
				rows.add("NAME", "VERSION", "ACTIVE", "TOOLS", "DESCRIPTION")
				for _, s := range report.Skills {
					rows.add(s.Name, s.Version, map[bool]string{true: "yes", false: "no"}[len(s.Reasons) == 0], len(s.Tools), plaintext.Fit(s.Description, 70))
				}
				if len(report.Skills) == 0 {
					c.terminal.note("there are no skills: `edgeclaw skills install` adds one")
				} else {
					c.printTable(rows)
				}
				c.noteSkills(report.Skills, report.Problems)
			})
		},
	}
}

func (c *cli) skillsShowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME [FILE]", Short: "Show a skill, or one of its files", Args: takes(1, 2),
		RunE: func(command *cobra.Command, words []string) (err error) {
			args := arguments{"name": words[0], "file": strings.Join(words[1:], "")}
			for more := true; more && err == nil; {
				more = false
				err = call(command.Context(), c, "skill_view", args, func(s skill) {
					if len(words) == 1 && args["offset"] == nil {
						c.printSkill(s)
					}
					text := s.Instructions + s.Text
					if more, args["offset"] = s.Next > 0, s.Next; !more && text != "" {
						text = strings.TrimSuffix(text, "\n") + "\n"
					}
					fmt.Fprint(&c.out, tty.Printable(text))
				})
			}
			return err
		},
	}
}

func (c *cli) printSkill(s skill) {
	var rows table
	for _, row := range [][2]string{
		{"Name", s.Name}, {"Version", s.Version}, {"Description", s.Description}, {"Source", s.Source}, {"Commit", s.Commit},
		{"Tools", strings.Join(s.Tools, ", ")}, {"Files", strings.Join(s.Files, ", ")},
	} {
		if row[1] != "" {
			rows.add(row[0]+":", row[1])
		}
	}
	c.printTable(rows)
	c.noteSkills([]skill{s}, s.Problems)
	if s.Instructions != "" {
		fmt.Fprintln(&c.out)
	}
}

func (c *cli) skillsSearchCommand() *cobra.Command {
	type matches struct {
		Results []struct{ Slug, Summary string }
	}
	return &cobra.Command{
		Use: "search WORD...", Short: "Search the installed skills", Args: takes(1, -1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "skills_search", arguments{"query": strings.Join(words, " ")}, func(found matches) {
				var rows table
				for _, match := range found.Results {
					rows.add(match.Slug, plaintext.Fit(match.Summary, 100))
				}
				if c.printTable(rows); len(rows) == 0 {
					c.terminal.note("no installed skill matches")
				}
			})
		},
	}
}

func (c *cli) printInstalled(report skillReport) {
	for _, s := range report.Installed {
		line := map[bool]string{false: "Installed ", true: "Replaced with "}[s.Replaced] + s.Name + " " + s.Version
		if s.Commit != "" {
			line += fmt.Sprintf(" at commit %.12s", s.Commit)
		}
		fmt.Fprintln(&c.out, tty.Printable(line)+".")
		if len(s.Tools) > 0 {
			fmt.Fprintf(&c.out, "Its tools: %s.\n", strings.Join(s.Tools, ", "))
		}
	}
	c.noteSkills(report.Installed, report.Problems)
}

func sourceFlags(command *cobra.Command) *cobra.Command {
	command.Flags().String("ref", "", "take this branch, tag or commit `REF`")
	command.Flags().Bool("allow-private", false, "let the URL be on the local network")
	return command
}

func (c *cli) skillsInstallCommand() *cobra.Command {
	command := sourceFlags(&cobra.Command{
		Use: "install SOURCE", Short: "Install a skill from a git URL or a folder", Args: takes(1, 1),
		Example: `  edgeclaw skills install examples/skills/serial-log
  edgeclaw skills install https://example.org/ada/skills.git --skill greenhouse --ref v2`,
		RunE: func(command *cobra.Command, words []string) (err error) {
			args := flagArguments(command)
			args["source"] = words[0]
			// The daemon has another working folder.
			if _, absent := os.Stat(words[0]); absent == nil || strings.HasPrefix(words[0], ".") {
				if c.device != "" {
					return usagef("a folder of this host cannot be installed on %s", c.device).WithHint("push it to a git repository, and give its URL")
				}
				args["source"], err = filepath.Abs(words[0])
			}
			if err != nil {
				return err
			}
			return call(command.Context(), c, "skills_install", args, c.printInstalled)
		},
	})
	command.Flags().String("skill", "", "take the skill in the folder `NAME`, if there are several")
	command.Flags().Bool("all", false, "take every skill")
	command.Flags().Bool("replace", false, "take the place of a skill of the same name")
	return command
}

func (c *cli) skillsUpdateCommand() *cobra.Command {
	command := sourceFlags(&cobra.Command{
		Use: "update NAME", Short: "Install a skill again from where it came", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			args["name"] = words[0]
			return call(command.Context(), c, "skills_update", args, c.printInstalled)
		},
	})
	command.Flags().Bool("replace", false, "update it even if you have changed its files")
	return command
}

func (c *cli) skillsRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a skill", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "skills_remove", arguments{"name": words[0]}, func(removed skill) {
				fmt.Fprintf(&c.out, "Removed %s.\n", tty.Printable(removed.Name))
			})
		},
	}
}

func (c *cli) skillsDepsCommand() *cobra.Command {
	type plan struct {
		Name, Plan string
		Ran        bool
	}
	command := &cobra.Command{
		Use: "deps NAME", Short: "Show how the programs that a skill needs would be installed, or install them", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			args["name"], args["approved"] = words[0], args["yes"]
			delete(args, "yes")
			return call(command.Context(), c, "skills_install_deps", args, func(p plan) {
				fmt.Fprintln(&c.out, tty.Printable(cmp.Or(p.Plan, "No program is missing.")))
				if p.Ran {
					fmt.Fprintf(&c.out, "%s has its programs.\n", tty.Printable(p.Name))
				} else if p.Plan != "" {
					c.terminal.note("nothing has run: add --yes to run this")
				}
			})
		},
	}
	command.Flags().BoolP("yes", "y", false, "run the plan")
	command.Flags().String("recipe", "", "use the recipe of this `ID` or kind")
	command.Flags().Bool("allow-private", false, "let a download be from the local network")
	return command
}
