package app

func (a *App) homeAssistantPart() (part, error) { return part{}, nil }
