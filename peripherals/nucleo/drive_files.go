package nucleo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/stlink"
)

const (
	// driveProgram is a short name, which takes one directory entry.
	driveProgram = "EDGECLAW.BIN"
	// The probe shows a few files of a few hundred bytes.
	driveMaxFiles = 256
	driveMaxText  = 16 << 10
)

// driveView is what a drive shows at one moment.
type driveView struct {
	code string
	// program is the name under which our copy shows, if it does.
	program string
	// failure is FAIL.TXT, if there is one.
	failure     fs.FileInfo
	failureText string
}

// readDrive fails unless folder is an ST-Link's drive. FAT's names show in either
// case, depending on how it was mounted.
func readDrive(folder string) (view driveView, err error) {
	// The dot makes anything but a folder fail, where opening a pipe would wait.
	directory, err := os.Open(folder + "/.")
	if err != nil {
		return view, errors.Unwrap(err)
	}
	defer directory.Close()
	entries, err := directory.ReadDir(driveMaxFiles)
	if err != nil && !errors.Is(err, io.EOF) {
		return view, err
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		var text []byte
		switch strings.ToUpper(entry.Name()) {
		case driveProgram:
			view.program = entry.Name()
		case "MBED.HTM":
			text, _, err = readDriveFile(path)
			view.code = stlink.BoardCode(text)
		case "FAIL.TXT":
			text, view.failure, err = readDriveFile(path)
			view.failureText = strings.Join(strings.Fields(strings.Trim(string(text), "\ufeff\x00")), " ")
		}
		if err != nil {
			return view, err
		}
	}
	if view.code == "" {
		return view, errors.New("it has no MBED.HTM with a board code")
	}
	return view, nil
}

func readDriveFile(path string) ([]byte, fs.FileInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	text, readErr := io.ReadAll(io.LimitReader(file, driveMaxText))
	info, statErr := file.Stat()
	return text, info, errors.Join(readErr, statErr)
}

// failedSince reports a FAIL.TXT that is not the very one that was there before.
// One can be there from power-up.
func (v driveView) failedSince(before driveView) bool {
	if v.failure == nil || before.failure == nil {
		return v.failure != nil
	}
	return !os.SameFile(v.failure, before.failure) || !v.failure.ModTime().Equal(before.failure.ModTime()) || v.failureText != before.failureText
}
