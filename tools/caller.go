package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// Origin is the way by which a call came in.
type Origin string

// The origins that a [Policy] knows. Any other starts with no rights.
const (
	CLI    Origin = "cli"    // a person or script on this host
	Config Origin = "config" // a job written in the config file
	MQTT   Origin = "mqtt"
	MCP    Origin = "mcp"
)

// Local reports whether the origin is the host's own user, who can edit the
// config and so cannot be kept from anything.
func (o Origin) Local() bool { return o == CLI || o == Config }

// Principal is who makes a call. Whatever runs later on someone's behalf
// stores this, and is judged afresh each time.
type Principal struct {
	Origin Origin `json:"origin"`
	// Key names the key that signed the request, if one did.
	Key string `json:"key,omitempty"`
	// Model is true when a model chose the call.
	Model bool `json:"model,omitempty"`
	// Also has, as words, the further origins whose rules apply, each followed by a
	// colon and its key if it has one. See [Principal.And].
	Also string `json:"also,omitempty"`
	// Only has lists of globs, of which a tool must match each. See [Principal.Limit].
	Only string `json:"only,omitempty"`
}

// And is the principal with only the rights that both have, for when one runs,
// edits or feeds what the other made.
func (p Principal) And(other Principal) Principal {
	if p.Origin.Local() && !other.Origin.Local() {
		p, other = other, p // so that nothing takes it for the host's own user
	}
	var also []string
	own := p.parties()
	for _, party := range append(own[1:], other.parties()...) {
		if party != own[0] {
			also = union(also, party.String())
		}
	}
	slices.Sort(also)
	p.Model, p.Also = p.Model || other.Model, strings.Join(also, " ")
	p.Only = bothLimits(p.Only, other.Only)
	return p
}

// SpeaksFor reports whether p may see and change what maker made: it is the host's
// own user, or comes the same way with the same key and no stranger's hand in it.
func (p Principal) SpeaksFor(maker Principal) bool {
	if p.Origin.Local() || p.Origin != maker.Origin || maker.Key == "" {
		return p.Origin.Local() || p.Origin == maker.Origin
	}
	makers := maker.parties()
	stranger := func(one party) bool { return !one.origin.Local() && !slices.Contains(makers, one) }
	return p.Key == maker.Key && !slices.ContainsFunc(p.parties(), stranger)
}

// Signer is Key for a caller from outside. A local caller's names only its leases.
func (p Principal) Signer() string {
	if p.Origin.Local() {
		return ""
	}
	return p.Key
}

// party is one of those whose rules apply to a principal.
type party struct {
	origin Origin
	key    string
}

func (p party) String() string { return strings.TrimSuffix(string(p.origin)+":"+p.key, ":") }

// parties has the principal's own first.
func (p Principal) parties() []party {
	parties := []party{{cmp.Or(p.Origin, "nobody"), p.Signer()}}
	for word := range strings.FieldsSeq(p.Also) {
		origin, key, _ := strings.Cut(word, ":")
		parties = append(parties, party{Origin(origin), key})
	}
	return parties
}

// Progress is news from a long call.
type Progress struct {
	Stage string `json:"stage"`
	Done  int    `json:"done,omitempty"`
	Total int    `json:"total,omitempty"` // 0 when the stage has no measure
	Note  string `json:"note,omitempty"`
}

// Action is a call that has passed validation, as it is shown to an
// [Approver] and an [Auditor].
type Action struct {
	RequestID string    `json:"request_id,omitempty"`
	Principal Principal `json:"principal"`
	Tool      string    `json:"tool"`
	// Args are the normalised arguments, with binary data named by size and hash.
	Args  json.RawMessage `json:"args"`
	Needs []Class         `json:"needs"`
}

// Changes reports whether the call needs more than [Read].
func (a Action) Changes() bool { return changes(a.Needs) }

func changes(needs []Class) bool {
	return slices.ContainsFunc(needs, func(class Class) bool { return class != Read })
}

// An Approver asks a person about a call that policy marks "ask".
type Approver func(ctx context.Context, action Action) (approved bool, err error)

type (
	callerKey   struct{}
	progressKey struct{}
	approverKey struct{}
)

// Caller returns the principal of the call that ctx belongs to. Outside a call
// it is the zero principal, which has no rights.
func Caller(ctx context.Context) Principal {
	principal, _ := ctx.Value(callerKey{}).(Principal)
	return principal
}

// WithProgress sends the progress of calls made with the returned context to
// receive, which must not block.
func WithProgress(ctx context.Context, receive func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, receive)
}

// Report tells the caller, if it listens, how far the call has come.
func Report(ctx context.Context, progress Progress) {
	if receive, _ := ctx.Value(progressKey{}).(func(Progress)); receive != nil {
		receive(progress)
	}
}

// WithApprover lets calls made with the returned context ask a person, in place
// of the registry's own approver. With neither, "ask" refuses.
func WithApprover(ctx context.Context, approve Approver) context.Context {
	return context.WithValue(ctx, approverKey{}, approve)
}
