package peripherals

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (args flashArgs) needs() (tools.Needs, error) {
	needs, sources := tools.Needs{All: []tools.Class{tools.Flash}}, 0
	for _, given := range []bool{args.Path != "", args.Data != nil, args.URL != "", args.Code != "", args.Resident, args.Staged != ""} {
		if given {
			sources++
		}
	}
	switch {
	case sources != 1:
		return needs, tools.Errorf(tools.InvalidArgs, "hardware_flash takes exactly one of path, data, url, code, resident and staged").
			WithHint("give path for a file in the workspace, data for its bytes in base64, url with sha256, or code for a sketch")
	case args.URL != "" && args.SHA256 == "":
		return needs, tools.Errorf(tools.InvalidArgs, "a URL needs its file's hash").WithHint("set \"sha256\" to what `sha256sum FILE` prints")
	case args.URL != "":
		needs.All = append(needs.All, tools.Net)
	case args.Code != "":
		needs.All = append(needs.All, tools.Exec)
	}
	return needs, nil
}

// fetch returns the file, and where it came from in words that hold no secret.
func (s *Set) fetch(ctx context.Context, m *member, args flashArgs) (file []byte, source string, err error) {
	switch file = args.Data; {
	case args.URL != "":
		file, err = download.Fetch(ctx, download.Request{
			URL: args.URL, SHA256: args.SHA256, AllowPrivate: args.Private, Limit: boards.MaxImageFile, Folder: s.options.Downloads, Proxy: s.options.Proxy,
		})
		if address, bad := url.Parse(args.URL); bad == nil {
			source = address.Host + address.Path
		}
	case args.Path != "":
		source = args.Path
		file, err = s.workspace.ReadFile(args.Path, boards.MaxImageFile)
	case args.Code != "":
		source = "a sketch"
		file, err = s.compile(ctx, m, args.Code)
	case args.Staged != "" && s.options.Staged == nil:
		err = tools.Errorf(tools.Unavailable, "this program keeps no staged files").WithHint("give the file's bytes as data")
	case args.Staged != "":
		file, err = s.options.Staged(args.Staged)
	case args.Resident:
		var built bool
		if file, built = firmware.Resident(m.Board().Chip.ID); !built {
			err = tools.Errorf(tools.Unavailable, "there is no ready-made resident firmware for the %s", m.Board().Chip.Name).
				WithHint("on an Arduino, add its library to a sketch; a Nucleo's pins work over its debug link with no firmware")
		}
		source = "resident firmware"
	}
	if err != nil || args.SHA256 == "" {
		return file, source, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(file)); args.URL == "" && !strings.EqualFold(sum, strings.TrimSpace(args.SHA256)) {
		return nil, "", tools.Errorf(download.WrongHash, "the file's sha256 is %s, and not the one given", sum).
			WithHint(`copy the file again, or correct "sha256"`)
	}
	return file, source, nil
}

func (s *Set) compile(ctx context.Context, m *member, code string) ([]byte, error) {
	fqbn := cmp.Or(m.settings.FQBN, m.Board().FQBN)
	switch {
	case s.options.Compile == nil:
		return nil, tools.Errorf(tools.Unavailable, "this program was given no compiler").WithHint("flash a compiled file")
	case fqbn == "":
		return nil, tools.Errorf(tools.Unavailable, "the catalogue does not say how to compile for the %s", m.Board().Name).
			WithHint(`set fqbn in its entry in config.toml, such as "arduino:avr:pro:cpu=8MHzatmega328"`)
	}
	return s.options.Compile(ctx, fqbn, code)
}
