package git

import (
	"context"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxConfig   = 256 << 10
	maxSettings = 100 << 10 // they travel as one argument
	// noGitDir keeps git from looking for a repository.
	noGitDir = "GIT_DIR=/dev/null/none"
)

// fixedSettings make what git writes outlast a power cut, keep its memory small,
// and keep it from work that would go on after the call.
const fixedSettings = `[core]
hooksPath = /dev/null
fsync = added,reference
bigFileThreshold = 8m
packedGitLimit = 64m
packedGitWindowSize = 8m
deltaBaseCacheLimit = 16m
[gc]
auto = 0
[maintenance]
auto = false
[diff]
autoRefreshIndex = false
[advice]
statusHints = false
addIgnoredFile = false
`

// settings are what is taken from a repository's config.
type settings struct {
	text     string
	filter   string // the name of one that it defines
	confined bool   // git ran in a sandbox
}

// readSettings has git parse the config as mere text, and keeps the keys that name no program and no path.
func (c *client) readSettings(ctx context.Context, name string) (found settings, _ error) {
	config, err := c.workspace.ReadFile(name, maxConfig)
	if err != nil && tools.AsError(err).Code != tools.NotFound {
		return settings{}, err
	}
	var text strings.Builder
	var unknown string
	text.WriteString(setting("user.name", "edgeclaw") + setting("user.email", "edgeclaw@localhost"))
	entries := &records{stop: func() {}, take: func(entry string) bool {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		switch section, subsection, _ := splitKey(key); {
		case isHarmless(key) && !hasControl(key+value):
			text.WriteString(setting(key, value))
		case section == "filter":
			found.filter = subsection
		case section == "lfs":
			found.filter = "lfs"
		case section == "extensions" && key != "extensions.worktreeconfig" && key != "extensions.partialclone":
			unknown = key
		}
		return text.Len() <= maxSettings
	}}
	ended, err := c.run(ctx, sandbox.Command{
		Args: []string{c.program(), "config", "--file", "-", "--no-includes", "--null", "--list"},
		Env:  []string{noGitDir}, Stdin: strings.TrimPrefix(string(config), "\uFEFF"), Stdout: entries, ReadOnly: true,
	})
	switch {
	case err != nil && ended.ExitCode != 0 && ctx.Err() == nil:
		return settings{}, tools.Errorf(tools.Failed, "%s cannot be read: %v", names.Quote(name), err).WithHint("correct that line")
	case err != nil:
		return settings{}, err
	case entries.stopped:
		return settings{}, tools.Errorf(tools.TooLarge, "%s has more than %d KiB of settings", names.Quote(name), maxSettings>>10).WithHint("remove the branches that are not needed")
	case unknown != "":
		return settings{}, tools.Errorf(tools.Unavailable, "the repository needs %s, which this tool does not know", names.Quote(unknown)).WithHint("run git from a shell")
	}
	if c.AuthorName != "" {
		text.WriteString(setting("user.name", c.AuthorName))
	}
	if c.AuthorEmail != "" {
		text.WriteString(setting("user.email", c.AuthorEmail))
	}
	found.text, found.confined = text.String()+fixedSettings, ended.Backend != sandbox.None
	return found, nil
}

func isHarmless(key string) bool {
	section, subsection, name := splitKey(key)
	if subsection != "" {
		key = section + ".*." + name
	}
	switch key {
	case "core.repositoryformatversion", "extensions.objectformat", "extensions.refstorage", "extensions.preciousobjects", "extensions.relativeworktrees",
		"core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode", "core.autocrlf", "core.eol", "core.sharedrepository",
		"core.sparsecheckout", "core.sparsecheckoutcone", "user.name", "user.email", "branch.*.remote", "branch.*.merge", "remote.*.fetch":
		return true
	}
	return false
}

func splitKey(key string) (section, subsection, name string) {
	section, name, _ = strings.Cut(key, ".")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return section, name[:dot], name[dot+1:]
	}
	return section, "", name
}

// setting writes one key as a config file has it.
func setting(key, value string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace
	section, subsection, name := splitKey(key)
	if subsection != "" {
		section += ` "` + escape(subsection) + `"`
	}
	return fmt.Sprintf("[%s]\n%s = \"%s\"\n", section, name, escape(value))
}
