package app

func (a *App) watchesPart() (part, error) { return part{}, nil }
