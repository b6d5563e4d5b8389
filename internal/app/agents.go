package app

func (a *App) agentsPart() (part, error) { return part{}, nil }
