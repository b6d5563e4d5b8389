package agent

import "github.com/edgeclaw/edgeclaw/tools"

// A SessionStore makes sessions outlive the process. It keeps each as bytes that
// only an [Agent] reads, and may forget the least recently used. It must be safe for
// concurrent use.
type SessionStore interface {
	// Load returns nil for a session that is not there.
	Load(owner tools.Principal, name string) ([]byte, error)
	// Save returns once the session would survive a power cut. nil forgets it.
	Save(owner tools.Principal, name string, session []byte) error
}
