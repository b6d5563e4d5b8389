package jsonrpc

// What MCP's server and client both go by. Its versions are dates, so they compare as text.
const (
	// StatelessVersion has no initialize: each request names its version and its client.
	StatelessVersion = "2026-07-28"
	// LastHandshakeVersion is the newest that begins with initialize.
	LastHandshakeVersion = "2025-11-25"
	// UnsupportedVersion is an error code.
	UnsupportedVersion = -32022
	// MetaPrefix begins the protocol's own keys in _meta.
	MetaPrefix = "io.modelcontextprotocol/"
)

// Versions are those of MCP that edgeclaw speaks, the newest first.
func Versions() []string { return append([]string{StatelessVersion}, HandshakeVersions()...) }

// HandshakeVersions are the [Versions] that begin with initialize.
func HandshakeVersions() []string {
	return []string{LastHandshakeVersion, "2025-06-18", "2025-03-26", "2024-11-05"}
}
