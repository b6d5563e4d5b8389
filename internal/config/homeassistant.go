package config

// HomeAssistant is the [home_assistant] table.
type HomeAssistant struct{}
