package simulator

// BootCable is a [Cable] whose DTR is wired straight to an STM32's BOOT0, and its
// RTS to NRST. A line that is asserted is low, so the config that fits it is
// boot0 = "!dtr" and reset = "rts".
type BootCable struct {
	*Cable
	boot0, held bool
}

// PlugBootCable opens the board's port at baud. As on Linux, that asserts both
// lines, and so holds the chip in reset.
func (b *Board) PlugBootCable(baud int) *BootCable {
	c := &BootCable{Cable: b.Plug(baud)}
	_ = c.SetRTS(true) // fails only once closed
	return c
}

// SetDTR sets BOOT0, which counts at the end of a reset.
func (c *BootCable) SetDTR(asserted bool) error {
	c.boot0 = !asserted
	return c.check()
}

// SetRTS holds the chip in reset, or lets it start.
func (c *BootCable) SetRTS(asserted bool) error {
	if err := c.check(); err != nil {
		return err
	}
	if asserted {
		c.board.halt()
	} else if c.held {
		c.board.boot(c.boot0)
	}
	c.held = asserted
	return nil
}
