package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) keysCommand() *cobra.Command {
	commands := []*cobra.Command{
		{Use: "new [FILE]", Short: "Make a key, and print the lines by which a device trusts it", RunE: c.withKey(newKey)},
		{Use: "show [FILE]", Short: "Print the lines by which a device trusts a key", RunE: c.withKey(loadKey)},
	}
	for _, command := range commands {
		command.Args = takes(0, 1)
		command.Flags().String("name", "", "what devices are to call the key (default: your user name)")
	}
	return group("keys", "Make and show the keys that sign commands", commands...)
}

type shownKey struct {
	File      string           `json:"file"`
	PublicKey signature.Public `json:"public_key"`
	Config    string           `json:"config"`
}

func (c *cli) withKey(open func(config.Home, string) (*signature.Key, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, words []string) error {
		name, err := keyName(command)
		if err != nil {
			return err
		}
		home, err := config.FindHome()
		if err != nil {
			return err
		}
		path, err := c.keyPath(home, words)
		if err != nil {
			return err
		}
		if filepath.Dir(path) == string(home) && home.IsSystem() { // the key must be the daemon's user's
			if err := home.CheckWritable(); err != nil {
				return err
			}
			if err := home.Enter(); err != nil {
				return err
			}
		}
		key, err := open(home, path)
		if err != nil {
			return err
		}
		shown := shownKey{path, key.Public(), fmt.Sprintf("[signing.keys.%s]\npublic_key = %q\nallow = [\"read\"]\n", name, key.Public())}
		if c.json {
			return c.printReply(shown)
		}
		c.terminal.note(fmt.Sprintf(`The private key is %s. Add these lines to each device's config.toml, and list in allow what the key may do, such as "flash":`, path))
		fmt.Fprint(&c.out, shown.Config)
		return nil
	}
}

func keyName(command *cobra.Command) (string, error) {
	if flag := command.Flag("name"); flag.Changed {
		if err := names.CheckDevice(flag.Value.String()); err != nil {
			return "", usagef("--name: %v", err)
		}
		return flag.Value.String(), nil
	}
	if user := os.Getenv("USER"); names.CheckDevice(user) == nil {
		return user, nil
	}
	return "operator", nil
}

// keyPath is the file that was named, or else the one that --device signs with.
func (c *cli) keyPath(home config.Home, words []string) (string, error) {
	if len(words) > 0 {
		return filepath.Abs(words[0])
	}
	settings, err := config.Load(home, c.configPath)
	if err != nil {
		return "", err
	}
	return settings.SigningKeyFile(), nil
}

func newKey(home config.Home, path string) (*signature.Key, error) {
	if strings.HasPrefix(path, home.Workspace()+string(filepath.Separator)) {
		return nil, usagef("%s is in the workspace, which remote callers and the model can read", path).WithHint("leave out FILE, or name one elsewhere")
	}
	if filepath.Dir(path) == string(home) {
		if err := home.Make(); err != nil {
			return nil, err
		}
	}
	key, err := signature.Create(path)
	switch {
	case errors.Is(err, os.ErrExist):
		return nil, tools.Errorf(tools.Failed, "%s is there already, and was left as it is", path).
			WithHint("`edgeclaw keys show` prints its lines; for another key, name another file")
	case err != nil:
		return nil, tools.Errorf(tools.Failed, "cannot save the key: %v", err).WithHint("name a file in a folder that you can write to")
	}
	return key, nil
}

func loadKey(_ config.Home, path string) (*signature.Key, error) {
	key, err := signature.Load(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, tools.Errorf(tools.NotFound, "there is no key at %s", path).WithHint("`edgeclaw keys new` makes one")
	case err != nil:
		return nil, tools.Errorf(tools.Failed, "%v", err).WithHint("use a file from `edgeclaw keys new` or `openssl genpkey -algorithm ed25519`")
	}
	return key, nil
}
