package app

func (a *App) knowledgePart() (part, error) { return part{}, nil }

func (a *App) tasksPart() (part, error) { return part{}, nil }
