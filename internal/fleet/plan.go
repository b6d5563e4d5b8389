package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxWave          = 10_000
	maxExpect        = 512
	maxExpectSeconds = 300
)

// Plan is what a rollout is to do. It does not change once the rollout has begun.
type Plan struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// File is the firmware's name, and Image its hash in a device's history.
	File  string `json:"file"`
	Image string `json:"image"`
	// Address places a raw binary.
	Address   *tools.Address `json:"address,omitempty"`
	DebugData bool           `json:"debug_data,omitempty"`

	Group string `json:"group,omitempty"`
	// Board is a name, or empty for every board of the Kind.
	Board string `json:"board,omitempty"`
	Kind  string `json:"kind"`

	Expect         string  `json:"expect,omitempty"`
	ExpectSeconds  float64 `json:"expect_seconds"`
	Canary         int     `json:"canary"`
	Wave           int     `json:"wave"`
	MaxFailures    string  `json:"max_failures"`
	RollbackOnHalt bool    `json:"rollback_on_halt,omitempty"`
}

// Check judges what a person can get wrong, before any device is asked.
func (p Plan) Check() error {
	bad := func(format string, args ...any) *tools.Error { return tools.Errorf(tools.BadRequest, format, args...) }
	if err := checkID(p.ID); err != nil {
		return err
	}
	pattern, err := regexp.Compile(p.Expect)
	switch {
	case p.Board == "" && p.Kind == "":
		return bad("nothing says which boards to flash").WithHint("give --board NAME, or --kind as in arduino-uno, or both; `edgeclaw fleet list` shows them")
	case p.Canary < 1 || p.Canary > maxWave || p.Wave < 1 || p.Wave > maxWave:
		return bad("--canary and --wave must be from 1 to %d", maxWave)
	case !(p.ExpectSeconds >= 0.1 && p.ExpectSeconds <= maxExpectSeconds):
		return bad("--expect-seconds must be from 0.1 to %d", maxExpectSeconds)
	case len([]rune(p.Expect)) > maxExpect:
		return bad("--expect is longer than %d characters", maxExpect)
	case err != nil:
		return bad("--expect: %v", err).WithHint(`put \ before each of ( ) [ ] + * ? that is meant as text`)
	case p.Expect != "" && pattern.MatchString(""):
		return bad("--expect %s is met by a board that prints nothing", names.Quote(p.Expect)).WithHint("give a word that the program prints")
	case p.Tolerated(0) < 0:
		return bad("--max-failures %s is neither a number nor a share", names.Quote(p.MaxFailures)).WithHint("write it as 3, or as 5%%")
	}
	return nil
}

func checkID(id string) error {
	if err := names.CheckDevice(id); err != nil {
		return tools.Errorf(tools.BadRequest, "the rollout's name: %v", err)
	}
	return nil
}

// Tolerated is how many of so many boards may fail without a halt. It is -1 for a
// MaxFailures that makes no sense.
func (p Plan) Tolerated(boards int) int {
	text, isShare := strings.CutSuffix(strings.TrimSpace(p.MaxFailures), "%")
	if count, err := strconv.Atoi(text); !isShare && err == nil && count >= 0 {
		return count
	}
	if share, err := strconv.ParseFloat(strings.TrimSpace(text), 64); isShare && err == nil && share >= 0 && share <= 100 {
		return int(share*float64(boards)/100 + 1e-9)
	}
	return -1
}

// FindKind returns the one kind of board that the plan is for. A plan keeps to it,
// whatever is found later under the same name.
func (p Plan) FindKind(devices []Device) (string, error) {
	if p.Kind != "" {
		return p.Kind, nil
	}
	found := map[string]bool{}
	for _, device := range devices {
		for _, board := range device.Boards {
			if device.Note == "" && strings.EqualFold(board.Name, p.Board) {
				found[board.Kind] = true
			}
		}
	}
	kinds := slices.Sorted(maps.Keys(found))
	switch len(kinds) {
	case 0:
		if i := slices.IndexFunc(devices, func(d Device) bool { return d.Online && d.Note != "" }); i >= 0 {
			return "", tools.Errorf(tools.Failed, "%s did not tell its boards: %s", devices[i].Name, devices[i].Note).
				WithHint("`edgeclaw fleet list` shows what each device says")
		}
		return "", tools.Errorf(tools.NotFound, "no device that answered has a board called %s", names.Quote(p.Board)).
			WithHint("see `edgeclaw fleet list`; for devices that are offline, give --kind too")
	case 1:
		return kinds[0], nil
	}
	return "", tools.Errorf(tools.BadRequest, "the boards called %s are of %d kinds: %s", p.Board, len(kinds), clip(strings.Join(kinds, ", "))).
		WithHint("say with --kind which one the image is for; the others are skipped")
}

// Lay returns a new rollout's entries. A plan that fits no board is a mistake.
func (p Plan) Lay(devices []Device) ([]Entry, error) {
	entries := p.targets(devices)
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.State == Pending || e.Reason == alreadyHeld }) {
		return nil, tools.Errorf(tools.NotFound, "no board is selected: on %s, for one, %s", entries[0].Device, entries[0].Reason).
			WithHint("`edgeclaw fleet list` shows the boards' names and kinds")
	}
	return entries, nil
}

// targets lists what the plan has to do on these devices. One that did not say
// what boards it has gets an entry with none.
func (p Plan) targets(devices []Device) (entries []Entry) {
	for _, device := range devices {
		if device.Note != "" {
			entries = append(entries, Entry{Result: Result{device.Name, "", Pending, device.Note}})
			continue
		}
		before := len(entries)
		for _, board := range device.Boards {
			if strings.EqualFold(board.Name, p.Board) || p.Board == "" && board.Kind == p.Kind {
				entries = append(entries, p.assess(Entry{Result: Result{Device: device.Name, Board: board.Name}}, device))
			}
		}
		if len(entries) == before {
			entries = append(entries, Entry{Result: Result{device.Name, "", Skipped, "it has no board " + cmp.Or(p.Board, "of the kind "+p.Kind)}})
		}
	}
	return entries
}

// assess decides, from what its device has just said, whether a board is to be flashed.
// An entry with no state is a board that is seen for the first time.
func (p Plan) assess(entry Entry, device Device) Entry {
	switch board, has := device.board(entry.Board); {
	case device.Note != "":
		return entry.as(Pending, device.Note)
	case !has:
		return entry.as(Skipped, "the device no longer has this board")
	case board.Kind != p.Kind:
		return entry.as(Skipped, fmt.Sprintf("it is of the kind %s, and the image is for %s", names.Quote(board.Kind), p.Kind))
	case entry.Command != "": // it must be sent again as it was, in case it has arrived after all
		return entry.as(Pending, Waiting)
	case board.Image == p.Image && board.Outcome == flashed:
		return entry.as(Skipped, alreadyHeld)
	case entry.State != "" && board.Outcome == flashed && board.Version != entry.Seen:
		return entry.overtaken(board.Version)
	case !board.Present:
		entry.Seen = board.Version
		return entry.as(Pending, "it is not plugged in")
	default:
		entry.Seen = board.Version
		return entry.as(Pending, Waiting)
	}
}
