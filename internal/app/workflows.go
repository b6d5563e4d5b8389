package app

func (a *App) workflowsPart() (part, error) { return part{}, nil }
