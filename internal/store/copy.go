package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

// A copy is a bbolt file and then a seal, which bbolt ignores: a mark, JSON padded
// with spaces, and the SHA-256 of all that comes before.
const (
	sealSize = 512
	sealMark = "edgeclaw copy\n"
)

type seal struct {
	Time   time.Time `json:"time"`
	Epoch  uint64    `json:"epoch"`
	Commit int       `json:"commit"`
}

func readSeal(file io.ReaderAt, size int64) (found seal, ok bool) {
	text := make([]byte, sealSize-sha256.Size)
	if _, err := file.ReadAt(text, size-sealSize); err != nil {
		return found, false
	}
	text, ok = bytes.CutPrefix(text, []byte(sealMark))
	return found, ok && json.Unmarshal(text, &found) == nil
}

func checkSeal(file io.ReaderAt, size int64) (time.Time, error) {
	sum, stated := sha256.New(), make([]byte, sha256.Size)
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size))
	if err == nil {
		_, err = file.ReadAt(stated, size-sha256.Size)
	}
	found, ok := readSeal(file, size)
	if err == nil && (!ok || !bytes.Equal(sum.Sum(nil), stated)) {
		err = errors.New("its checksum does not match")
	}
	if err != nil {
		return time.Time{}, flaw{err}
	}
	return found.Time, nil
}

// writeUntil is a writer that stops when its context does.
type writeUntil struct {
	ctx context.Context
	io.Writer
}

func (u writeUntil) Write(data []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.Writer.Write(data)
}

// copyTo writes a sealed copy of one commit, and checks it.
func (s *Store) copyTo(ctx context.Context, file *os.File) (Summary, error) {
	s.flush()
	sum := sha256.New()
	out := writeUntil{ctx, io.MultiWriter(file, sum)}
	err := s.View(func(tx *bolt.Tx) error {
		text, _ := json.Marshal(seal{Time: time.Now().UTC().Truncate(time.Second), Epoch: s.Epoch(), Commit: tx.ID()})
		_, err := tx.WriteTo(out)
		if err == nil {
			_, err = fmt.Fprintf(out, "%-*s", sealSize-sha256.Size, sealMark+string(text))
		}
		if err == nil {
			_, err = file.Write(sum.Sum(nil))
		}
		return err
	})
	var summary Summary
	if err == nil {
		summary, err = inspect(file, false)
	}
	if err != nil && ctx.Err() != nil {
		return summary, ctx.Err()
	}
	if err != nil && !isFull(err) {
		if _, damage := s.Check(); damage != nil {
			return summary, damage
		}
	}
	return summary, err
}

// Backup writes the state as one commit left it to path, while others go on writing.
func (s *Store) Backup(ctx context.Context, path string, replace bool) (summary Summary, err error) {
	err = s.writeOut(path, replace, func(file *os.File) (err error) {
		summary, err = s.copyTo(ctx, file)
		return err
	})
	summary.Path = path
	return summary, err
}

// writeOut makes a file of the user's: private, and whole or not at all.
func (s *Store) writeOut(path string, replace bool, write func(*os.File) error) error {
	taken := tools.Errorf(tools.Failed, "%s is there already", path).WithHint(`choose another name, or set "force" to replace it`)
	there, _ := os.Stat(filepath.Dir(path))
	here, _ := os.Stat(filepath.Dir(s.path))
	switch info, err := os.Lstat(path); {
	case os.SameFile(here, there) && s.isOwnName(filepath.Base(path)):
		return tools.Errorf(tools.InvalidArgs, "%s is a name that edgeclaw uses itself", path).WithHint("choose another")
	case err == nil && !info.Mode().IsRegular():
		return tools.Errorf(tools.InvalidArgs, "%s is not a plain file", path).WithHint("name a file to make")
	case err == nil && !replace:
		return taken
	}
	out, err := newDraft(path)
	if err != nil {
		return writeFault(path, err)
	}
	defer out.discard()
	if err = write(out.File); err == nil {
		err = out.publish(path, replace)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return taken
	case err == nil, errors.Is(err, context.Canceled):
		return err
	}
	return writeFault(path, err)
}

func (s *Store) isOwnName(name string) bool {
	rest, related := strings.CutPrefix(name, filepath.Base(s.path))
	for _, mark := range []string{draftMark, snapshotMark, asideMark, ledgerSuffix} {
		if related && (rest == "" || strings.HasPrefix(rest, mark)) {
			return true
		}
	}
	return false
}

// Compact rewrites the file without its free pages. Writers wait meanwhile.
func (s *Store) Compact() (before, after int64, err error) {
	const perCommit = 1 << 20 // bounds the memory that it takes
	s.flush()
	if _, err := s.Check(); err != nil {
		return 0, 0, err
	}
	var old *database
	err = s.exclusively(func() error {
		old, before = s.db.Load(), s.size
		err := s.replace(func(*os.File) error { return nil }, func(db *bolt.DB) error { return bolt.Compact(db, old.DB, perCommit) })
		after = s.size
		return err
	})
	if old != nil && old != s.db.Load() {
		err = errors.Join(err, old.Close()) // which waits for its readers
		_ = s.Admit()                       // there may be room for the reserve only now
	}
	if err != nil {
		return 0, 0, fmt.Errorf("compacting needs room for a second copy: %w", writeFault(s.path, err))
	}
	return before, after, nil
}
