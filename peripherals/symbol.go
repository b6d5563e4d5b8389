package peripherals

// ramUse is the RAM that the program's variables take, if it has an ELF.
func (s *Set) ramUse(m *member) (bytes uint32, ok bool) { return 0, false }
