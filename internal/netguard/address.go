package netguard

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// special lists what IANA's special-purpose registries do not call globally
// reachable, beyond what netip knows, and Azure's host agent.
const special = "0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15 " +
	"198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 3fff::/20"

func within(address netip.Addr, prefixes string) bool {
	return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) })
}

// kind says what an address is, as in "a loopback address", or "" if it is
// public. attached are this host's own networks: in IPv6 they look public.
func kind(address netip.Addr, attached []net.Addr) string {
	address = address.WithZone("").Unmap()
	bytes := address.As16()
	carried := func(at int) string { return kind(netip.AddrFrom4([4]byte(bytes[at:])), attached) }
	switch {
	case address.IsLoopback():
		return "a loopback address"
	case address.IsLinkLocalUnicast():
		return "a link-local address"
	case address.IsPrivate():
		return "a private address"
	case !address.IsGlobalUnicast(), within(address, special):
		return "a reserved address"
	case slices.ContainsFunc(attached, func(own net.Addr) bool {
		network, ok := own.(*net.IPNet)
		return ok && network.Contains(address.AsSlice())
	}):
		return "an address on this host's own network"
	case address.Is4():
		return ""
	case within(address, "64:ff9b::/96"): // NAT64, by which an IPv6-only host reaches all of IPv4
		return carried(12)
	case !within(address, "2000::/3"):
		return "a reserved address"
	case within(address, "2002::/16") && carried(2) != "": // 6to4
		return carried(2)
	case bytes[8]&^3 == 0 && string(bytes[9:12]) == "\x00\x5e\xfe": // ISATAP
		return carried(12)
	}
	return ""
}
