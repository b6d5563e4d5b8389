package agent

func ParsePlan(text string) (Plan, error) { return parsePlan(text) }
