package peripherals

import (
	"errors"
	"os"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/svd"
	"github.com/edgeclaw/edgeclaw/tools"
)

// coreRegisters stands for a region where a Cortex-M's address lies in none.
const coreRegisters = "registers"

// findRegister says where a register is, and how its bytes become a result. The
// region is "sram" on an AVR, and "registers" on a Cortex-M, where only a [CoreLink]
// reaches it. The span must be read in one piece, and no byte beyond it.
func (s *Set) findRegister(m *member, name string, force bool) (region string, span boards.Span, decode func([]byte) any, err error) {
	register, err := m.lookUpRegister(name)
	if err != nil {
		return "", span, nil, err
	}
	if register.ReadEffect != "" && !force {
		return "", span, nil, tools.Errorf(tools.Denied, "reading %s %s", register.Name, register.ReadEffect).WithHint(`set "force" to read it anyway`)
	}
	if region = coreRegisters; m.Board().Chip.IsAVR() {
		region = "sram"
	}
	return region, register.Span, func(data []byte) any { return register.Decode(data) }, nil
}

// lookUpRegister reads the SVD file anew each time, and keeps nothing of it.
func (m *member) lookUpRegister(name string) (svd.Register, error) {
	builtin := svd.Builtin(m.Board().Chip)
	register, err := svd.Find(name, builtin)
	if m.settings.SVD == "" && err != nil {
		failure := describedError(tools.InvalidArgs, "", err)
		return register, failure.WithHint("%s. For more registers, set svd in %s's entry in config.toml", failure.Hint, m.Name())
	}
	// A name that leaves out its peripheral may fit one in the file too.
	peripheral, _, _ := strings.Cut(register.Name, ".")
	if err == nil && (m.settings.SVD == "" || strings.HasPrefix(strings.ToLower(name), strings.ToLower(peripheral))) {
		return register, nil
	}
	device, err := m.readSVD()
	if err != nil {
		return register, err
	}
	if register, err = svd.Find(name, builtin, device); err != nil {
		return register, describedError(tools.InvalidArgs, "", err)
	}
	return register, nil
}

func (m *member) readSVD() (*svd.Device, error) {
	info, err := os.Stat(m.settings.SVD)
	if err == nil && !info.Mode().IsRegular() { // opening a pipe would wait for ever
		err = errors.New(m.settings.SVD + " is not a file")
	}
	var file *os.File
	if err == nil {
		file, err = os.Open(m.settings.SVD)
	}
	if err != nil {
		return nil, tools.Errorf(tools.NotFound, "%s's svd cannot be read: %v", m.Name(), err).WithHint("correct svd in config.toml")
	}
	defer file.Close()
	device, err := svd.Read(file)
	if err != nil {
		return nil, describedError(tools.Failed, m.settings.SVD+" cannot be used: ", err)
	}
	return device, nil
}

func describedError(code tools.Code, prefix string, err error) *tools.Error {
	failure := tools.Errorf(code, "%s%v", prefix, err)
	if described, ok := errors.AsType[*boards.Error](err); ok {
		return failure.WithHint("%s", described.Fix)
	}
	return failure
}
