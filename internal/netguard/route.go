package netguard

import (
	"cmp"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Proxies say which proxy a URL goes through. Loopback never goes through one.
type Proxies struct {
	// All serves a scheme that has none of its own.
	HTTP, HTTPS, All string
	Bypass           Hosts
}

// Environment is what the usual variables say now.
func Environment() Proxies {
	get := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	bypass := strings.Fields(strings.ReplaceAll(get("NO_PROXY"), ",", " "))
	return Proxies{HTTP: get("HTTP_PROXY"), HTTPS: get("HTTPS_PROXY"), All: get("ALL_PROXY"), Bypass: bypass}
}

// Export replaces those variables, in both letter cases, for this process.
func (p Proxies) Export() {
	for name, value := range map[string]string{"HTTP_PROXY": p.HTTP, "HTTPS_PROXY": p.HTTPS, "ALL_PROXY": p.All, "NO_PROXY": strings.Join(p.Bypass, ",")} {
		os.Unsetenv(strings.ToLower(name))
		if value == "" {
			os.Unsetenv(name)
		} else {
			os.Setenv(name, value)
		}
	}
}

// For returns the proxy for a URL, or nil for none.
func (p Proxies) For(u *url.URL) (*url.URL, error) {
	proxy := cmp.Or(p.HTTP, p.All)
	if u.Scheme == "https" || u.Scheme == "wss" {
		proxy = cmp.Or(p.HTTPS, p.All)
	}
	if proxy == "" || (Hosts{"localhost", "127.0.0.0/8", "::1"}).Match(u) || p.Bypass.Match(u) {
		return nil, nil
	}
	return ParseProxy(proxy)
}

// ParseProxy reads a proxy's URL, which is http if it does not say. Its error quotes none of it.
func ParseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err == nil && proxy.Port() != "" {
		_, err = strconv.ParseUint(proxy.Port(), 10, 16)
	}
	// What follows the host is usually the rest of a password that was not encoded.
	if err != nil || len(text) > maxURL || proxyPort(proxy.Scheme) == "" || proxy.Hostname() == "" || strings.Trim(proxy.Path, "/")+proxy.RawQuery+proxy.Fragment != "" {
		return nil, tools.Errorf(tools.InvalidArgs, "the proxy's URL is not valid").
			WithHint("write it as http://HOST:PORT, https://… or socks5://…, with any / ? # or %% in a password percent-encoded")
	}
	return proxy, nil
}

func proxyPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[scheme]
}

// MaskProxy hides a proxy's login, even in a URL that is not valid.
func MaskProxy(text string) string {
	at := strings.LastIndex(text, "@")
	if at < 0 {
		return text
	}
	if scheme, _, _ := strings.Cut(text, "://"); proxyPort(scheme) != "" {
		return scheme + "://***" + text[at:]
	}
	return "***" + text[at:]
}
