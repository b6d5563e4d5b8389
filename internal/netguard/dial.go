package netguard

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	connectTimeout = 20 * time.Second
	// headStart is how long one address is tried alone, as in RFC 8305.
	headStart    = 300 * time.Millisecond
	maxPerFamily = 4
)

// Connect makes a judged TCP connection to HOST:PORT, for a protocol other than HTTP or
// for another program's. scheme, "http" or "https", chooses the proxy.
func (g Guard) Connect(ctx context.Context, scheme, address string) (net.Conn, error) {
	g = g.withDefaults()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	proxy, err := g.Proxy(&http.Request{URL: &url.URL{Scheme: scheme, Host: address}})
	switch {
	case err != nil:
		return nil, unusableProxy(err)
	case !g.AllowPrivate:
		return g.connect(context.WithValue(ctx, proxyKey{}, proxy), "tcp", address)
	case proxy != nil:
		return g.tunnel(ctx, proxy, address)
	}
	return g.Dial(ctx, "tcp", address)
}

func (g Guard) connect(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	proxy, _ := ctx.Value(proxyKey{}).(*url.URL)
	found, err := g.lookUp(ctx, host)
	if err != nil && proxy != nil {
		return nil, Explain(err).WithHint("this host must look the name up to judge it; allow_private leaves that to the proxy")
	}
	if err != nil {
		return nil, err
	}
	public, err := g.judge(host, found)
	if err != nil {
		return nil, err
	}
	return race(ctx, public, func(to netip.Addr) (net.Conn, error) {
		target := net.JoinHostPort(to.String(), port)
		if proxy != nil {
			return g.tunnel(ctx, proxy, target)
		}
		return g.Dial(ctx, "tcp", target)
	})
}

func (g Guard) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	found, err := g.Resolve(ctx, host)
	if err == nil && len(found) == 0 {
		err = &net.DNSError{Name: host, IsNotFound: true}
	}
	return found, err
}

// judge keeps the public addresses, with IPv6 and IPv4 taking turns.
func (g Guard) judge(host string, found []netip.Addr) (public []netip.Addr, err error) {
	attached, _ := g.Attached() // a service may be kept from asking; the fixed ranges still hold
	var families [2][]netip.Addr
	for _, address := range found {
		address = address.Unmap()
		switch what := kind(address, attached); {
		case what != "":
			err = tools.Errorf(tools.Denied, "%s is %s", host, what).
				WithHint(`set "allow_private" to reach this host or its network; policy must grant that`)
		case address.Is4() == found[0].Unmap().Is4():
			families[0] = append(families[0], address)
		default:
			families[1] = append(families[1], address)
		}
	}
	for i := range maxPerFamily {
		for _, family := range families {
			if i < len(family) {
				public, err = append(public, family[i]), nil
			}
		}
	}
	return public, err
}

// race returns the first connection made, so that a dead address costs little.
// The caller ends ctx afterwards, which stops the others.
func race(ctx context.Context, addresses []netip.Addr, dial func(netip.Addr) (net.Conn, error)) (net.Conn, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes := make(chan outcome)
	var firstErr error
	for started, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			go func(address netip.Addr) {
				conn, err := dial(address)
				select {
				case outcomes <- outcome{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(addresses[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case result := <-outcomes:
			if result.err == nil {
				return result.conn, nil
			}
			failed, firstErr = failed+1, cmp.Or(firstErr, result.err)
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}
