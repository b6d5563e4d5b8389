package peripherals

import "github.com/edgeclaw/edgeclaw/tools"

func (s *Set) consoleTools() []*tools.Tool { return nil }

type consoleState struct{}

func (m *member) setUpConsole() error { return nil }
