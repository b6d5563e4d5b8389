package peripherals

import "github.com/edgeclaw/edgeclaw/tools"

func (s *Set) controlTools() []*tools.Tool { return nil }
