package transfer

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/history"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A device offers this many bases from the board's history, and as many staged files.
const offeredBases = 3

// Board is one of the device's boards.
type Board interface {
	Name() string
	Board() boards.Board
}

// ReceiverOptions are what a [Receiver] needs of its device.
type ReceiverOptions struct {
	// Folder is outside the workspace, and is made when the first chunk comes.
	Folder string
	// FreeBytes is the room on its disk.
	FreeBytes func() int64
	// Find resolves a board argument.
	Find func(board string) (Board, error)
	// Journal has the flash history, whose images serve as bases. It is only read.
	Journal history.Store
	// Wanted has the hashes of the files that accepted flashes name. Those are not evicted.
	Wanted func() []string
	// Check returns the error with which a call would be refused, and nil for one
	// that would run or wait for approval.
	Check func(tools.Principal, tools.Request) error
}

// Receiver is the device's end. It is safe for concurrent use.
type Receiver struct {
	options ReceiverOptions
	folder  folder
	history *history.History

	mu sync.Mutex
	// open spares each chunk a reading of those before it. The key is the file's name.
	open map[string]*partial
}

// NewReceiver touches no disk.
func NewReceiver(options ReceiverOptions) *Receiver {
	return &Receiver{
		options: options, folder: folder{options.Folder, options.FreeBytes, options.Wanted},
		history: history.New(options.Journal, 0), open: map[string]*partial{},
	}
}

// Tool declares hardware_stage. It runs as a read, so that a chunk is neither
// journalled, audited nor put to a person: the flash that names the file is all three.
func (r *Receiver) Tool() *tools.Tool {
	return tools.New(tools.Spec[stageArgs]{
		Name:        Tool,
		Description: "Send a firmware file ahead of its flash, in chunks. Only for a caller that may flash.",
		Risk:        []tools.Class{tools.Read, tools.Flash},
		Needs: func(args stageArgs) (tools.Needs, error) {
			return tools.Needs{OneOf: []tools.Class{tools.Read, tools.Flash}}, args.check()
		},
		Screen:        r.screen,
		HideFromModel: true,
		Preparatory:   true,
	}, r.stage)
}

func (args stageArgs) check() error {
	invalid := func(format string, values ...any) error {
		return tools.Errorf(tools.InvalidArgs, format, values...).WithHint("docs/transfer.md has the format")
	}
	switch {
	case !isHex(tidyHash(args.SHA256), 64):
		return invalid("sha256 must be 64 hexadecimal digits, and is %s", names.Quote(args.SHA256))
	case args.Base != "" && !isHex(tidyHash(args.Base), shortDigits), args.Stream != "" && !isHex(tidyHash(args.Stream), shortDigits):
		return invalid("base and stream must be %d hexadecimal digits each", shortDigits)
	case (args.Stream == "") != (args.Size == 0), args.Stream == "" && len(args.Data) > 0:
		return invalid("a chunk needs both stream and size")
	case args.Offset+len(args.Data) > args.Size:
		return invalid("the chunk ends at %d, past the stream's size of %d", args.Offset+len(args.Data), args.Size)
	}
	return nil
}

// screen lets in whoever could make use of the file, outright or with approval.
func (r *Receiver) screen(who tools.Principal, args stageArgs) error {
	staged := `{"staged":"` + tidyHash(args.SHA256) + `"`
	refusal := r.options.Check(who, tools.Request{Tool: "hardware_flash", Args: []byte(staged + "}")})
	if refusal == nil || r.options.Check(who, tools.Request{Tool: "hardware_test", Args: []byte(staged + `,"pass":"ok"}`)}) == nil {
		return nil
	}
	return refusal
}

// File returns a staged file, once it has checked its hash.
func (r *Receiver) File(sha256 string) ([]byte, error) {
	hash := tidyHash(sha256)
	if !isHex(hash, 64) {
		return nil, tools.Errorf(tools.InvalidArgs, "staged must be 64 hexadecimal digits, and is %s", names.Quote(sha256)).
			WithHint("give the sha256 that %s was given", Tool)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if file := r.folder.get(hash); file != nil {
		return file, nil
	}
	return nil, tools.Errorf(NotStaged, "the file %.12s is not staged: it never arrived whole, was damaged, or made way for newer ones; nothing was written", hash).
		WithHint("send it again, and repeat the flash")
}

func (r *Receiver) stage(_ context.Context, args stageArgs) (result stageResult, err error) {
	args.SHA256, args.Base, args.Stream = tidyHash(args.SHA256), tidyHash(args.Base), tidyHash(args.Stream)
	// A wrong board's name is refused before any byte is sent for it.
	target, err := r.options.Find(args.Board)
	if err != nil {
		return result, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.folder.get(args.SHA256)
	if file != nil {
		r.folder.touch(args.SHA256)
	} else if args.Stream != "" {
		stream, err := r.gather(args)
		if err != nil || stream == nil {
			return result, err
		}
		if file, err = r.finish(args, stream); err != nil {
			return result, err
		}
	}
	if file == nil {
		records, err := r.history.Records(target.Name())
		return stageResult{Bases: r.bases(args.Base, records.Kept()), Missing: r.missing(args.SHA256)}, err
	}
	firmware, err := target.Board().Load(file, (*uint32)(args.Address))
	return stageResult{Staged: true, Image: firmware.Hash()}, imageFault(err)
}

func partialName(args stageArgs) string { return args.SHA256 + "." + args.Stream }

// gather takes a chunk, and returns the stream if that is now whole.
func (r *Receiver) gather(args stageArgs) ([]byte, error) {
	if len(args.Data) == args.Size {
		return args.Data, nil
	}
	name := partialName(args)
	p := r.partial(name)
	if p == nil || p.size != args.Size {
		p = newPartial(r.folder.at(name), args.Size)
	}
	if err := p.add(args.Offset, args.Data, r.folder, name); err != nil {
		return nil, err
	}
	if len(r.open) >= maxFolderFiles {
		clear(r.open)
	}
	if r.open[name] = p; len(p.missing) > 0 {
		return nil, nil
	}
	delete(r.open, name)
	if p, stream := readPartial(p.path); p != nil && len(p.missing) == 0 {
		return stream, nil
	}
	return nil, nil // the card has lost some, which the next question shows
}

func (r *Receiver) partial(name string) *partial {
	if p := r.open[name]; p != nil && p.isCurrent() {
		return p
	}
	delete(r.open, name)
	p, _ := readPartial(r.folder.at(name))
	return p
}

// finish stages the file that a whole stream makes. It returns nil if the base is not here.
func (r *Receiver) finish(args stageArgs, stream []byte) ([]byte, error) {
	var base []byte
	if args.Base != "" {
		if base = r.base(args.Base); base == nil {
			return nil, nil
		}
	}
	file, err := unpack(stream, base)
	if err != nil || hashOf(file) != args.SHA256 {
		os.Remove(r.folder.at(partialName(args)))
		cause := "it makes a file with another sha256"
		if err != nil {
			cause = err.Error()
		}
		return nil, tools.Errorf(wrongHash, "the stream was dropped: %s", cause).WithHint("send it again; it must be raw DEFLATE, with no zlib or gzip header")
	}
	if err := r.folder.put(args.SHA256, file, partialName(args)); err != nil {
		return nil, err
	}
	for _, name := range r.partialsOf(args.SHA256) {
		os.Remove(r.folder.at(name))
		delete(r.open, name)
	}
	return file, nil
}

func (r *Receiver) base(prefix string) []byte {
	if image, found := r.history.Find(prefix); found {
		return image.Encode()
	}
	return r.folder.find(prefix)
}

// bases starts with the one that was asked for, if it is here.
func (r *Receiver) bases(asked string, kept []string) (bases []string) {
	if asked != "" && r.base(asked) != nil {
		bases = append(bases, asked)
	}
	for _, hashes := range [][]string{kept, r.folder.hashes()} {
		for _, hash := range hashes[:min(len(hashes), offeredBases)] {
			if base := hash[:shortDigits]; !slices.Contains(bases, base) && r.base(base) != nil {
				bases = append(bases, base)
			}
		}
	}
	return bases
}

func (r *Receiver) partialsOf(hash string) (names []string) {
	for _, file := range r.folder.list() {
		if strings.HasPrefix(file.Name(), hash+".") {
			names = append(names, file.Name())
		}
	}
	return names
}

func (r *Receiver) missing(hash string) map[string][]span {
	missing := map[string][]span{}
	for _, name := range r.partialsOf(hash) {
		if p := r.partial(name); p != nil {
			missing[name[len(hash)+1:]] = p.missing
		}
	}
	return missing
}
