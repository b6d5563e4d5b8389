package netguard

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Hosts is a list of domains, as in an allowlist or no_proxy. An entry is "*", a domain with
// all below it, "*.domain" for only those below, an address or a network. All but the first
// and last may have a port. An entry that is none of these matches nothing.
type Hosts []string

// Check returns the first entry that is not valid, and why.
func (h Hosts) Check() (index int, err error) {
	for i, entry := range h {
		if _, valid := parseHostRule(entry); !valid {
			return i, tools.Errorf(tools.InvalidArgs, "%s is not a domain, an address or a network", names.Quote(entry)).
				WithHint(`write it as "example.com", "*.example.com", "10.0.0.0/8" or "*", with no path, and in its xn-- form if it is not ASCII`)
		}
	}
	return 0, nil
}

// Match reports whether an entry covers the URL's host. It looks no name up.
func (h Hosts) Match(u *url.URL) bool {
	host, port := canonical(u.Hostname()), portOf(u)
	address, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(h, func(entry string) bool {
		switch rule, valid := parseHostRule(entry); {
		case !valid || rule.port != "" && rule.port != port:
			return false
		case rule.domain == "*":
			return true
		case address.IsValid(): // its zone could end like a domain
			return rule.network.Contains(address.WithZone("").Unmap())
		default:
			return rule.domain != "" && (strings.HasSuffix(host, "."+rule.domain) || host == rule.domain && !rule.onlyBelow)
		}
	})
}

type hostRule struct {
	domain, port string
	onlyBelow    bool
	network      netip.Prefix
}

func parseHostRule(entry string) (rule hostRule, valid bool) {
	entry = canonical(strings.TrimSpace(entry))
	if network, err := netip.ParsePrefix(entry); err == nil {
		return hostRule{network: network}, true
	}
	entry = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(entry, "https://"), "http://"), "/")
	if host, port, err := net.SplitHostPort(entry); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return rule, false
		}
		entry, rule.port = host, port
	}
	if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
		rule.network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return rule, true
	}
	entry, rule.onlyBelow = strings.CutPrefix(entry, "*.")
	rule.domain = strings.Trim(entry, ".")
	return rule, entry == "*" || rule.domain != "" && strings.Trim(rule.domain, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// canonical folds only ASCII: Unicode's lower case of İ is i, which DNS takes for another name.
func canonical(host string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(host, "."))
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https" || u.Scheme == "wss":
		return "443"
	}
	return "80"
}

// SameServer reports whether what was meant for one URL may be sent to the next: the
// scheme, host and port are the same, or it is the usual step up from http to https.
func SameServer(first, next *url.URL) bool {
	from, to := first.Scheme+portOf(first), next.Scheme+portOf(next)
	return canonical(first.Hostname()) == canonical(next.Hostname()) && (from == to || from == "http80" && to == "https443")
}
