package nucleo

// ConsolePort is the board's serial port, or "". A route's port may be a GDB server.
func (b *board) ConsolePort() string {
	port, _ := b.finder.Port()
	return port
}
