package peripherals

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

// flashTimeout has room for 2 MB over a UART, and for the way back.
const flashTimeout = time.Hour

// safeguards are the arguments of every call that writes to a board.
type safeguards struct {
	boardArgument
	Expect        string  `json:"expect,omitempty" max:"512" jsonschema:"a regular expression that the new program must print"`
	ExpectSeconds float64 `json:"expect_seconds,omitempty" default:"10" min:"0.1" max:"300"`
	Backup        bool    `json:"backup,omitempty" default:"true"`
	Rollback      bool    `json:"rollback,omitempty" default:"true" jsonschema:"put the old program back on failure"`
	WaitSeconds   float64 `json:"wait_seconds,omitempty" min:"0" max:"600" jsonschema:"for a board that is not there yet"`
	DryRun        bool    `json:"dry_run,omitempty" jsonschema:"only check, and show the plan"`
	Force         bool    `json:"force,omitempty" grant:"true" jsonschema:"pass the checks that say it can"`
}

type flashArgs struct {
	Path    string         `json:"path,omitempty" jsonschema:"a HEX, ELF, BIN or S-record file in the workspace"`
	Data    []byte         `json:"data,omitempty" jsonschema:"or the file's bytes"`
	URL     string         `json:"url,omitempty" max:"4096" jsonschema:"or where to download it"`
	SHA256  string         `json:"sha256,omitempty" jsonschema:"of the file; url needs it"`
	Private bool           `json:"allow_private,omitempty" grant:"true" jsonschema:"url may be on the local network"`
	Address *tools.Address `json:"address,omitempty" jsonschema:"where a BIN file goes"`
	Label   string         `json:"label,omitempty" max:"100" jsonschema:"for the history"`
	safeguards
}

func (s *Set) flashTool() *tools.Tool {
	return tools.New(tools.Spec[flashArgs]{
		Name:        "hardware_flash",
		Description: "Write a program to a board: back up, verify, and roll back if it fails.",
		Risk:        []tools.Class{tools.Flash, tools.Net},
		Needs: func(args flashArgs) (tools.Needs, error) {
			needs := tools.Needs{All: []tools.Class{tools.Flash}}
			if args.URL != "" {
				needs.All = append(needs.All, tools.Net)
			}
			return needs, args.checkSource()
		},
		Aliases:   []tools.Alias{{Name: "arduino_upload"}, {Name: "nucleo_flash"}},
		Timeout:   flashTimeout,
		Available: s.available,
	}, s.flash)
}

func (args flashArgs) checkSource() error {
	sources := 0
	for _, given := range []bool{args.Path != "", args.Data != nil, args.URL != ""} {
		if given {
			sources++
		}
	}
	if sources != 1 {
		return tools.Errorf(tools.InvalidArgs, "hardware_flash takes exactly one of path, data and url").
			WithHint("give path for a file in the workspace, data for its bytes in base64, or url with sha256")
	}
	if args.URL != "" && args.SHA256 == "" {
		return tools.Errorf(tools.InvalidArgs, "url needs sha256").WithHint("`sha256sum FILE` gives it")
	}
	return nil
}

func (s *Set) flash(ctx context.Context, args flashArgs) (*flashReport, error) {
	job, err := s.newJob(ctx, args.safeguards)
	if err != nil {
		return nil, err
	}
	file, source, err := s.fetch(ctx, args)
	if err != nil {
		return nil, err
	}
	firmware, err := job.board.Load(file, (*uint32)(args.Address))
	if err != nil {
		return nil, badImage(err, "")
	}
	if doubt := job.board.Doubt(firmware.Image); doubt != nil {
		if !args.Force {
			return nil, badImage(doubt, "; if the image is right, set force")
		}
		job.warn("forced: " + doubt.Error())
	}
	if isELF(file) {
		job.elf = history.AsImage(file)
		job.record.ELF = job.elf.Hash()
	}
	job.report.Format, job.report.LeftOut = firmware.Format, firmware.LeftOut
	job.record.Source, job.record.Image, job.record.Bytes = cmp.Or(args.Label, source), firmware.Hash(), firmware.Size()
	return job.run(ctx, func(history.Records) (boards.Image, error) { return firmware.Image, nil })
}

// fetch returns the file, and where it came from in words that hold no secret.
func (s *Set) fetch(ctx context.Context, args flashArgs) (file []byte, source string, err error) {
	if args.URL != "" {
		file, err = download.Fetch(ctx, download.Request{
			URL: args.URL, SHA256: args.SHA256, AllowPrivate: args.Private, Limit: boards.MaxImageFile, Folder: s.options.Downloads,
		})
		if address, bad := url.Parse(args.URL); bad == nil {
			source = address.Host + address.Path
		}
		return file, source, err
	}
	if file = args.Data; args.Path != "" {
		if file, err = s.workspace.ReadFile(args.Path, boards.MaxImageFile); err != nil {
			return nil, "", err
		}
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(file)); args.SHA256 != "" && !strings.EqualFold(sum, strings.TrimSpace(args.SHA256)) {
		return nil, "", tools.Errorf(download.WrongHash, "the file's sha256 is %s, and not the one given", sum).
			WithHint("copy the file again, or correct sha256")
	}
	return file, args.Path, nil
}

func badImage(err error, moreHint string) error {
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return tools.Errorf(BadImage, "%s", fault.Cause).WithHint("%s%s", fault.Fix, moreHint)
	}
	return err
}
