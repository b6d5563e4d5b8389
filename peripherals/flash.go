package peripherals

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/history"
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
	IfVersion     *int    `json:"if_version,omitempty" min:"0" jsonschema:"only if the board is at this version"`
	DryRun        bool    `json:"dry_run,omitempty" jsonschema:"only check, and show the plan"`
	Force         bool    `json:"force,omitempty" grant:"true" jsonschema:"pass the checks that say it can"`
}

type flashArgs struct {
	Path     string         `json:"path,omitempty" jsonschema:"a HEX, ELF, BIN or S-record file in the workspace"`
	Data     []byte         `json:"data,omitempty" jsonschema:"or the file's bytes"`
	URL      string         `json:"url,omitempty" max:"4096" jsonschema:"or where to download it"`
	Code     string         `json:"code,omitempty" max:"262144" jsonschema:"or a whole Arduino sketch to compile"`
	Resident bool           `json:"resident,omitempty" jsonschema:"or edgeclaw's own firmware, for the pin tools"`
	Staged   string         `json:"staged,omitempty" max:"64" jsonschema:"or the sha256 of a file sent ahead"`
	SHA256   string         `json:"sha256,omitempty" jsonschema:"of the file; url needs it"`
	Private  bool           `json:"allow_private,omitempty" grant:"true" jsonschema:"url may be on the local network"`
	Address  *tools.Address `json:"address,omitempty" jsonschema:"where a BIN file goes"`
	Label    string         `json:"label,omitempty" max:"100" jsonschema:"for the history"`
	safeguards
}

func (s *Set) flashTool() *tools.Tool {
	return tools.New(tools.Spec[flashArgs]{
		Name:        "hardware_flash",
		Description: "Write a program to a board: back up, verify, and roll back if it fails.",
		Risk:        []tools.Class{tools.Flash, tools.Net, tools.Exec},
		Needs:       func(args flashArgs) (tools.Needs, error) { return args.needs() },
		Pin:         s.pinFlash,
		Aliases:     []tools.Alias{{Name: "arduino_upload"}, {Name: "nucleo_flash"}},
		Timeout:     flashTimeout,
		Available:   availableIf[Programmable](s, memoryInReach),
	}, s.flash)
}

func (s *Set) flash(ctx context.Context, args flashArgs) (*flashReport, error) {
	if args.Resident {
		args.Expect = cmp.Or(args.Expect, firmware.Hello)
	}
	job, err := s.newJob(ctx, args.safeguards)
	if err != nil {
		return nil, err
	}
	file, source, err := s.fetch(ctx, job.member, args)
	if err != nil {
		return nil, err
	}
	loaded, err := job.board.Load(file, (*uint32)(args.Address))
	if err != nil {
		return nil, badImage(err, "")
	}
	if doubt := job.board.Doubt(loaded.Image); doubt != nil {
		if !args.Force {
			return nil, badImage(doubt, `; if the image is right, set "force"`)
		}
		job.warn("forced: " + doubt.Error())
	}
	if isELF(file) {
		job.elf = history.AsImage(file)
		job.record.ELF = job.elf.Hash()
	} else if loaded.Format == "ELF" {
		loaded.LeftOut = append(loaded.LeftOut, "debug data (not sent; --debug-data sends it, to read variables by name)")
	}
	job.report.Format, job.report.LeftOut = loaded.Format, loaded.LeftOut
	job.record.Source, job.record.Image, job.record.Bytes = cmp.Or(args.Label, source), loaded.Hash(), loaded.Size()
	return job.run(ctx, func(history.Records) (boards.Image, error) { return loaded.Image, nil })
}

func badImage(err error, moreHint string) error {
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return tools.Errorf(BadImage, "%s", fault.Cause).WithHint("%s%s", fault.Fix, moreHint)
	}
	return err
}
