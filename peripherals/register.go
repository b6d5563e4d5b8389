package peripherals

import (
	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// findRegister says where a register is, and how its bytes become a result. The
// region is "sram" on an AVR, and "registers" on a Cortex-M, where only a [CoreLink]
// reaches it. The span must be read in one piece, and no byte beyond it.
func (s *Set) findRegister(m *member, name string, force bool) (region string, span boards.Span, decode func([]byte) any, err error) {
	return "", boards.Span{}, nil, tools.Errorf(tools.NotFound, "%s has no register %s", m.Name(), names.Quote(name))
}
