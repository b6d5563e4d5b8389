package peripherals

import "github.com/edgeclaw/edgeclaw/tools"

func (s *Set) inspectTools() []*tools.Tool { return nil }

type inspectState struct{}
