package config

import (
	"path/filepath"
	"strings"
	"unicode"
)

// Git is the [git] table.
type Git struct {
	AuthorName  string `toml:"author_name"`
	AuthorEmail string `toml:"author_email"`
	Program     string `toml:"program"`
}

// CheckGit returns the first fault in the [git] table.
func (c *Config) CheckGit() error {
	for _, field := range [][2]string{{"author_name", c.Git.AuthorName}, {"author_email", c.Git.AuthorEmail}} {
		key, value := field[0], field[1]
		if strings.ContainsAny(value, "<>") || strings.ContainsFunc(value, unicode.IsControl) || len(value) > 200 {
			return c.Faultf("git."+key, `write the two apart, as author_name = "Ada" and author_email = "ada@example.org"`,
				"%s must be one line of at most 200 bytes, without < or >", key)
		}
	}
	if c.Git.Program != "" && !filepath.IsAbs(c.Git.Program) {
		return c.Faultf("git.program", `write it as "/usr/local/bin/git", or leave it out`, "program must be an absolute path")
	}
	return nil
}
