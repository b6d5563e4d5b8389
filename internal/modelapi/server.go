// Package modelapi is what the model clients share: HTTP, retries, the words for
// each failure, the care of the key, and the [Fallback] from one model to another.
// A client adds only its [API].
package modelapi

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultTimeout = 10 * time.Minute
	connectTime    = 10 * time.Second
)

// Options are those of the public clients, which describe them.
type Options struct {
	BaseURL     string
	Model       string
	APIKey      string
	Timeout     time.Duration
	Retries     int
	MaxTokens   int
	Temperature *float64
	ConfigTable string
	Proxy       func(*http.Request) (*url.URL, error)
}

// Server is one model on one server. It is safe for concurrent use.
type Server struct {
	api      API
	base     *url.URL
	options  Options // without the key and the URL
	inConfig string
	key      *string // a pointer, so that printing a Server does not show it
	secrets  *mask.Set
	http     *http.Client
	// declined has the names of the extras that the server does not take.
	declined sync.Map
}

// New checks the options. It does not contact the server.
func New(api API, options Options) (*Server, error) {
	key := strings.TrimSpace(options.APIKey)
	s := &Server{api: api, key: &key, inConfig: "under [" + cmp.Or(options.ConfigTable, "model") + "] in config.toml"}
	if err := s.setBase(options.BaseURL); err != nil {
		return nil, err
	}
	options.Model, options.APIKey, options.BaseURL = strings.TrimSpace(options.Model), "", ""
	switch {
	case options.Model == "":
		return nil, badOption("the model has no name").WithHint("set name %s to what the server calls the model", s.inConfig)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, badOption("the API key holds a space, a line break or a character that is not ASCII").
			WithHint("put the key alone in the variable that api_key_env names")
	case options.Timeout < 0:
		return nil, badOption("the model's timeout is negative").WithHint(`set timeout %s, such as "10m"`, s.inConfig)
	case options.Temperature != nil && !(*options.Temperature >= 0 && *options.Temperature <= api.MaxTemperature):
		return nil, badOption("the model's temperature is out of range").WithHint("use 0 to %v", api.MaxTemperature)
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	s.options, s.secrets, s.http = options, secretsOf(key, s.base), newHTTPClient(options.Proxy)
	return s, nil
}

func newHTTPClient(proxy func(*http.Request) (*url.URL, error)) *http.Client {
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	// The probes tell a link that has died from a model that is thinking, in half a minute.
	probes := net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               proxy,
			DialContext:         (&net.Dialer{Timeout: connectTime, KeepAliveConfig: probes}).DialContext,
			TLSHandshakeTimeout: connectTime,
			// A connection kept between rounds may die unseen, and then nobody knows
			// whether the next request arrived.
			DisableKeepAlives: true,
		},
		// A redirect would take the key and the conversation where nobody sent them.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// setBase never repeats text in an error: it may be a misplaced secret.
func (s *Server) setBase(text string) error {
	base, err := url.Parse(strings.TrimSpace(text))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return badOption("the model's base_url is not an http:// or https:// address").
			WithHint(`set base_url %s, such as "http://127.0.0.1:11434/v1"`, s.inConfig)
	}
	if base.User != nil {
		return badOption("the model's base_url holds a user name or password").
			WithHint("take it out, and name a variable that holds the key with api_key_env %s", s.inConfig)
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), s.api.Route)
	if !strings.HasSuffix(base.Path, s.api.Version) {
		base.Path += s.api.Version
	}
	s.base = base
	return nil
}

func badOption(message string) *tools.Error { return tools.Errorf(tools.InvalidArgs, "%s", message) }

// Model is the server's name for the model.
func (s *Server) Model() string { return s.options.Model }

// where is the base URL without its query.
func (s *Server) where() string {
	return (&url.URL{Scheme: s.base.Scheme, Host: s.base.Host, Path: s.base.Path}).String()
}
