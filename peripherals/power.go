package peripherals

import "github.com/edgeclaw/edgeclaw/tools"

func (s *Set) powerTools() []*tools.Tool { return nil }
