package tools

// SetStandIn has find answer for the names that no tool has, with a tool of that name
// or nil. It is for a source that must be started to learn its tools: the stand-in is
// judged like any tool, and starts the source only when it runs. find must have no
// effects and must not use the registry.
func (r *Registry) SetStandIn(find func(name string) *Tool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.standIn = find
}

func (r *Registry) standInFor(name string) (entry, bool) {
	if r.standIn == nil {
		return entry{}, false
	}
	tool := r.standIn(name)
	return entry{tool: tool}, tool != nil && tool.name == name && checkDeclaration(tool) == nil
}
