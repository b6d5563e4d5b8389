package config

// Watch is one [[watch]] table. Its JSON is what watch_add takes, and so both are
// checked in one place.
type Watch struct {
	Name string `toml:"name" json:"name"`

	Poll     *Poll  `toml:"poll" json:"poll"`
	Value    string `toml:"value" json:"value"`
	Console  string `toml:"console" json:"console"`
	GPIO     string `toml:"gpio" json:"gpio"`
	Event    string `toml:"event" json:"event"`
	Topic    string `toml:"topic" json:"topic"`
	Board    string `toml:"board" json:"board"`
	Field    string `toml:"field" json:"field"`
	Bias     string `toml:"bias" json:"bias"`
	Debounce string `toml:"debounce" json:"debounce"`
	Retained bool   `toml:"retained" json:"retained"`

	// TOML's whole numbers and fractions are of different types, and these take both.
	Above      any    `toml:"above" json:"above"`
	Below      any    `toml:"below" json:"below"`
	Hysteresis any    `toml:"hysteresis" json:"hysteresis"`
	Equals     any    `toml:"equals" json:"equals"`
	Matches    string `toml:"matches" json:"matches"`
	Changed    bool   `toml:"changed" json:"changed"`

	Hold       string `toml:"hold" json:"hold"`
	Cooldown   string `toml:"cooldown" json:"cooldown"`
	Repeat     *bool  `toml:"repeat" json:"repeat"`
	StaleAfter string `toml:"stale_after" json:"stale_after"`

	WatchAction
	OnClear *WatchAction `toml:"on_clear" json:"on_clear"`
	Deliver *Destination `toml:"deliver" json:"deliver"`
}

// Poll is a watch's poll table.
type Poll struct {
	Tool  string         `toml:"tool" json:"tool"`
	Args  map[string]any `toml:"args" json:"args"`
	Every string         `toml:"every" json:"every"`
}

// WatchAction is what a watch does when it fires, or when it clears.
type WatchAction struct {
	Tool            string           `toml:"tool" json:"tool"`
	Args            map[string]any   `toml:"args" json:"args"`
	Prompt          string           `toml:"prompt" json:"prompt"`
	Steps           []map[string]any `toml:"steps" json:"steps"`
	ContinueOnError bool             `toml:"continue_on_error" json:"continue_on_error"`
	Message         string           `toml:"message" json:"message"`
}

// Destination is the deliver table of a watch, or of [Approvals].
type Destination struct {
	Channel   string `toml:"channel" json:"channel"`
	Recipient string `toml:"recipient" json:"recipient"`
}
