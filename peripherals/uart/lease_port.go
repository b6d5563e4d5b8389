package uart

// ConsolePort is the port's path as it is now, or "".
func (d *device) ConsolePort() string {
	port, _ := d.finder.Port()
	return port
}
