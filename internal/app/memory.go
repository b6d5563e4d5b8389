package app

func (a *App) memoryPart() (part, error) { return part{}, nil }
