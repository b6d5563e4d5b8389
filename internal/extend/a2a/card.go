package a2a

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// card is what an agent says of itself.
type card struct {
	text   json.RawMessage
	from   *url.URL
	offers []offer
	// ofHost is a card from the root of the host, found for a URL with a path.
	ofHost bool
}

// offer is one way to reach an agent.
type offer struct {
	URL       string
	Binding   string `json:"protocolBinding"`
	Transport string // the binding, in 0.3
	Version   string `json:"protocolVersion"`
	Tenant    string
}

// noCard is a server that answers, but not with a card.
type noCard struct{ why *tools.Error }

func (n noCard) Error() string { return n.why.Error() }
func (n noCard) Unwrap() error { return n.why }

func namesCard(address *url.URL) bool {
	return strings.HasSuffix(strings.ToLower(address.Path), ".json")
}

func (l *link) findCard(ctx context.Context, address *url.URL) (*card, error) {
	places := []*url.URL{address}
	if !namesCard(address) {
		places = wellKnown(address)
		if strings.Trim(address.Path, "/") != "" {
			places = append(places, wellKnown(address.ResolveReference(&url.URL{Path: "/"}))...)
		}
	}
	var why *tools.Error
	for i, place := range places {
		got, err := l.exchange(ctx, place, v10, nil, maxCard)
		switch {
		case err != nil && tools.AsError(err).Code == tools.TooLarge:
			why = cmp.Or(why, tools.Errorf(tools.TooLarge, "%s is larger than the %d KiB that a card may have", netguard.Redact(place), maxCard>>10))
		case err != nil:
			return nil, err
		case got.status == http.StatusOK:
			if found := parseCard(got.body); found != nil {
				found.from, found.ofHost = got.from, i >= 2
				return found, nil
			}
			why = cmp.Or(why, tools.Errorf(tools.Failed, "%s is not an agent card", netguard.Redact(place)).WithHint("give the URL of an A2A agent"))
		case got.wantsLogin() || got.status >= http.StatusTooManyRequests:
			why = cmp.Or(why, got.failure(""))
		}
	}
	return nil, noCard{cmp.Or(why, tools.Errorf(tools.NotFound, "there is no agent card for %s", netguard.Redact(address)).
		WithHint("an agent has it at /.well-known/agent-card.json or /.well-known/agent.json; if it is elsewhere, give its own URL"))}
}

func wellKnown(base *url.URL) []*url.URL {
	return []*url.URL{below(base, ".well-known/agent-card.json"), below(base, ".well-known/agent.json")}
}

// below adds an escaped path to a URL.
func below(base *url.URL, escaped string) *url.URL {
	joined := *base
	joined.RawPath = strings.TrimRight(base.EscapedPath(), "/") + "/" + escaped
	joined.Path, _ = url.PathUnescape(joined.RawPath)
	return &joined
}

// parseCard returns nil for what is no card.
func parseCard(text []byte) *card {
	var fields struct {
		Name, URL, ProtocolVersion, PreferredTransport string
		SupportedInterfaces, AdditionalInterfaces      []offer
		Skills                                         json.RawMessage
	}
	if !decodeObject(text, &fields) {
		return nil
	}
	found := &card{text: bytes.ToValidUTF8(text, []byte("\ufffd")), offers: fields.SupportedInterfaces}
	for _, older := range append([]offer{{URL: fields.URL, Transport: fields.PreferredTransport}}, fields.AdditionalInterfaces...) {
		if older.URL != "" {
			older.Version = fields.ProtocolVersion
			found.offers = append(found.offers, older)
		}
	}
	if fields.Name == "" || len(found.offers) == 0 && fields.Skills == nil {
		return nil
	}
	return found
}

// routes returns the ways to try, in turn, for the agent at address. There is more
// than one only if nothing says which version it speaks.
func (c *card) routes(address *url.URL) ([]route, error) {
	offers := c.offers
	named := slices.DeleteFunc(slices.Clone(offers), func(o offer) bool {
		endpoint, err := c.resolve(o.URL)
		return err != nil || strings.Trim(endpoint.Path, "/") != strings.Trim(address.Path, "/")
	})
	switch {
	case c.ofHost && len(named) == 0, len(offers) == 0 && !namesCard(address):
		// The host's card may be another agent's.
		return guesses(address, v10, v03, v01), nil
	case c.ofHost:
		offers = named
	}
	var best []route
	var refused []string
	for _, o := range offers {
		binding := strings.ToUpper(cmp.Or(o.Binding, o.Transport, "JSONRPC"))
		endpoint, err := c.resolve(o.URL)
		versions := versionsOf(o, binding == "HTTP+JSON")
		if err != nil || versions == nil || !slices.Contains([]string{"JSONRPC", "JSON-RPC", "HTTP+JSON"}, binding) {
			refused = append(refused, strings.TrimSpace(binding+" "+o.Version))
			continue
		}
		ways := guesses(endpoint, versions...)
		for i := range ways {
			ways[i].rest, ways[i].tenant = binding == "HTTP+JSON", o.Tenant
		}
		if best == nil || ways[0].betterThan(best[0]) {
			best = ways
		}
	}
	if best == nil {
		return nil, tools.Errorf(tools.Unavailable, "the agent's card has no endpoint that edgeclaw can use%s", after(strings.Join(refused, ", "))).
			WithHint("it needs an http or https URL with JSONRPC or HTTP+JSON, in a version from 0.1 to 1.x")
	}
	return best, nil
}

func versionsOf(o offer, rest bool) []string {
	major, more, _ := strings.Cut(strings.TrimPrefix(o.Version, "v"), ".")
	minor, _, _ := strings.Cut(more, ".")
	switch {
	case major == "1" && o.Binding != "":
		return []string{v10}
	case major == "1", major == "" && o.Binding != "": // Older agents often put their own version here.
		return []string{v10, v03}
	case rest && (major == "" || major == "0"):
		return []string{v03}
	case major == "", major == "0" && minor == "1":
		return []string{v01, v03}
	case major == "0":
		return []string{v03}
	}
	return nil
}

// resolve reads an endpoint's URL. A card often names the address that its server
// listens on, such as localhost, and that never means this host.
func (c *card) resolve(endpoint string) (*url.URL, error) {
	resolved, err := c.from.Parse(strings.TrimSpace(endpoint))
	if err != nil {
		return nil, err
	}
	if isOwnHost(resolved) && !isOwnHost(c.from) {
		resolved.Scheme, resolved.Host = c.from.Scheme, c.from.Host
	}
	if resolved.User == nil && netguard.SameServer(c.from, resolved) {
		resolved.User = c.from.User
	}
	return netguard.Parse(resolved.String())
}

func isOwnHost(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && (address.IsLoopback() || address.IsUnspecified())
}
