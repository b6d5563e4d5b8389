package peripherals

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// elfFile is an ELF that may be the one of a board's program.
type elfFile struct {
	// Source names it for a person, and ID changes whenever its bytes do.
	Source, ID string
	Read       func() ([]byte, error)
}

func isELF(file []byte) bool { return bytes.HasPrefix(file, []byte("\x7fELF")) }

// elfFiles lists the candidates, likeliest first: the one that was flashed, and
// the one in the config. Whether the board holds it is for the caller to check.
func (s *Set) elfFiles(m *member) ([]elfFile, error) {
	var files []elfFile
	records, err := s.history.Records(m.Name())
	if err != nil {
		return nil, err
	}
	// A flash that is being checked is the program, though it is not current yet.
	record, known := records.Current()
	if (known || record.Pending()) && record.ELF != "" {
		files = append(files, elfFile{fmt.Sprint("version ", record.Version), record.ELF, func() ([]byte, error) { return s.history.File(record.ELF) }})
	}
	if path := m.settings.ELF; path != "" {
		info, err := os.Stat(path)
		if err != nil && files == nil {
			return nil, tools.Errorf(tools.NotFound, "%s's elf cannot be read: %v", m.Name(), err).WithHint("correct elf in config.toml")
		}
		if err == nil {
			files = append(files, elfFile{path, fmt.Sprint(path, info.Size(), info.ModTime().UnixNano()), func() ([]byte, error) { return readELF(path) }})
		}
	}
	if files == nil {
		return nil, tools.Errorf(tools.NotFound, "there is no ELF file for %s's program, and only that has its names", m.Name()).
			WithHint("flash the .elf in place of the .hex or .bin, from another host with --debug-data; or set elf in config.toml")
	}
	return files, nil
}

func readELF(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// One byte too many is enough for its reader to refuse it.
	return io.ReadAll(io.LimitReader(file, boards.MaxImageFile+1))
}
