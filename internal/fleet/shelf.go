package fleet

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const journalName, firmwareName = "journal", "firmware"

// Shelf is the folder of the rollouts. Each has a folder in it, with its journal
// and its firmware file.
type Shelf string

func (s Shelf) path(id, name string) string { return filepath.Join(string(s), id, name) }

func diskFault(err error) error {
	return tools.Errorf(tools.Unavailable, "the rollout's journal cannot be written: %v", err).WithHint("check that the disk has room and is writable")
}

// Unused fails for a name that a rollout has already.
func (s Shelf) Unused(id string) error {
	if _, err := os.Lstat(s.path(id, "")); err == nil {
		return tools.Errorf(tools.BadRequest, "there is a rollout called %s already", id).WithHint("give another --name, or run `edgeclaw fleet resume %s`", id)
	}
	return nil
}

// Create stores a new rollout, whole or not at all, and opens it.
func (s Shelf) Create(plan Plan, firmware []byte, entries []Entry) (*Rollout, error) {
	if err := cmp.Or(plan.Check(), s.Unused(plan.ID)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, diskFault(err)
	}
	draft, err := os.MkdirTemp(string(s), ".draft")
	if err != nil {
		return nil, diskFault(err)
	}
	defer os.RemoveAll(draft)
	head := header{
		Format: journalFormat, Plan: plan, SHA256: fmt.Sprintf("%x", sha256.Sum256(firmware)),
		Label: fmt.Sprintf("%.40s, rollout %.32s %s", strings.TrimSpace(plan.File), plan.ID, newID()),
	}
	journal := append(encodeLine(head), encodeLine(change{Phase: Running, Entries: entries})...)
	err = cmp.Or(writeSynced(filepath.Join(draft, firmwareName), firmware), writeSynced(filepath.Join(draft, journalName), journal), syncPath(draft))
	if err == nil {
		err = cmp.Or(os.Rename(draft, s.path(plan.ID, "")), syncPath(string(s)), syncPath(filepath.Dir(string(s))))
	}
	if err != nil {
		return nil, diskFault(err)
	}
	return s.Open(plan.ID)
}

func writeSynced(path string, data []byte) error {
	return cmp.Or(os.WriteFile(path, data, 0o600), syncPath(path))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s Shelf) ids() (ids []string) {
	folders, _ := os.ReadDir(string(s)) // there is none before the first rollout
	for _, folder := range folders {
		if folder.IsDir() && !strings.HasPrefix(folder.Name(), ".") {
			ids = append(ids, folder.Name())
		}
	}
	return ids
}

func (s Shelf) openJournal(id string, flag int) (*os.File, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.path(id, journalName), flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		missing := tools.Errorf(tools.NotFound, "there is no rollout %s in %s", id, s)
		if near := names.Nearest(id, s.ids()); near != "" {
			return nil, missing.WithHint("did you mean %s?", near)
		}
		return nil, missing.WithHint("`edgeclaw fleet rollouts` lists them")
	}
	return file, err
}

// Open takes a rollout for this process alone, until it is closed.
func (s Shelf) Open(id string) (_ *Rollout, err error) {
	file, err := s.openJournal(id, os.O_RDWR|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	// A report holds the lock for an instant, to see whether anyone else does.
	for tries := 0; ; tries++ {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			break
		} else if tries == 10 {
			return nil, tools.Errorf(tools.Busy, "the rollout %s cannot be locked: %v", id, err).
				WithHint("another edgeclaw is running it; stop that one, or watch with `edgeclaw fleet report %s`", id)
		}
		time.Sleep(20 * time.Millisecond)
	}
	head, sum, sound, err := replay(file)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(sound); err != nil {
		return nil, diskFault(err)
	}
	head.Plan.ID = id // its folder may have been renamed
	return &Rollout{header: head, shelf: s, progress: sum, journal: file}, nil
}

// Firmware returns the file that the rollout began with.
func (r *Rollout) Firmware() ([]byte, error) {
	path := r.shelf.path(r.Plan.ID, firmwareName)
	file, err := os.ReadFile(path)
	if err != nil || fmt.Sprintf("%x", sha256.Sum256(file)) != r.SHA256 {
		return nil, tools.Errorf(tools.Failed, "%s is missing, or not the file that the rollout began with", path).
			WithHint("copy %s there again; its SHA-256 is %s", names.Quote(r.Plan.File), r.SHA256)
	}
	return file, nil
}

// Report reads a rollout, which may be running.
func (s Shelf) Report(id string) (Report, error) {
	file, err := s.openJournal(id, os.O_RDONLY)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	abandoned := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	head, sum, _, err := replay(file)
	if err != nil {
		return Report{}, err
	}
	if head.Plan.ID = id; abandoned && sum.phase == Running {
		sum.phase, sum.reason = Incomplete, interrupted
	}
	return sum.report(head.Plan), nil
}

// List returns the reports without their boards, oldest first. One that cannot be
// read has no phase, and says why.
func (s Shelf) List() []Report {
	reports := []Report{}
	for _, id := range s.ids() {
		report, err := s.Report(id)
		if err != nil {
			report = Report{Plan: Plan{ID: id}, Reason: explain(err)}
		}
		report.Boards = nil
		reports = append(reports, report)
	}
	sorting.SortStable(reports, func(a, b Report) int { return a.Created.Compare(b.Created) })
	return reports
}

// imagesAfter names, by its image, each rollout that was begun after this time.
func (s Shelf) imagesAfter(begun time.Time) map[string]string {
	rollouts := map[string]string{}
	for _, report := range s.List() {
		if report.Created.After(begun) {
			rollouts[report.Image] = report.ID
		}
	}
	return rollouts
}
