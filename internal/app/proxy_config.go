package app

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

type proxyArgs struct {
	Action   string    `json:"action,omitempty" default:"get" enum:"get,set,disable,list_services,apply_env,clear_env"`
	Enabled  *bool     `json:"enabled,omitempty"`
	Scope    *string   `json:"scope,omitempty" jsonschema:"edgeclaw, services or environment"`
	HTTP     *string   `json:"http_proxy,omitempty"`
	HTTPS    *string   `json:"https_proxy,omitempty"`
	All      *string   `json:"all_proxy,omitempty"`
	NoProxy  *[]string `json:"no_proxy,omitempty" max:"256"`
	Services *[]string `json:"services,omitempty" max:"64"`
	ClearEnv bool      `json:"clear_env,omitempty" jsonschema:"with disable, also unset the proxy variables"`
}

func (args proxyArgs) reads() bool { return args.Action == "get" || args.Action == "list_services" }

func (s *proxySwitch) tool() *tools.Tool {
	return tools.New(tools.Spec[proxyArgs]{
		Name:        "proxy_config",
		Description: "Show the HTTP proxy settings. Only the command line may change them.",
		Risk:        []tools.Class{tools.Read, tools.Write},
		Needs: func(args proxyArgs) (tools.Needs, error) {
			switch {
			case args.Action != "set" && args != proxyArgs{Action: args.Action, ClearEnv: args.ClearEnv}:
				return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "the action %s takes no settings", args.Action).WithHint("add action=set to change them")
			case args.reads():
				return tools.Needs{All: []tools.Class{tools.Read}}, nil
			}
			return tools.Needs{All: []tools.Class{tools.Read, tools.Write}}, nil
		},
		// Whoever chooses the proxy sees what is sent, and is outside the guard.
		Screen: func(who tools.Principal, args proxyArgs) error {
			if args.reads() || who == (tools.Principal{Origin: tools.CLI}) {
				return nil
			}
			return tools.Errorf(tools.Denied, "only a person at the command line may change the proxy").
				WithHint("run `edgeclaw call proxy_config` on the host, or edit [proxy] in config.toml")
		},
		Adapt: func(args map[string]any) error {
			for key, value := range args { // null clears a URL
				if folded := names.Fold(key); value == nil && strings.HasSuffix(folded, "proxy") && folded != "noproxy" {
					args[key] = ""
				}
			}
			return nil
		},
	}, s.run)
}

func (s *proxySwitch) run(_ context.Context, args proxyArgs) (result map[string]any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inForce := func() *config.Config { return s.app.proxyInForce.Load() }
	result = map[string]any{}
	switch args.Action {
	case "list_services":
		return map[string]any{
			"supported_service_keys": config.ProxyServices(), "supported_selectors": []string{"channel.*", "memory.*", "provider.*", "tool.*"},
			"usage_example": map[string]any{"action": "set", "scope": config.ScopeServices, "services": []string{"provider.openai", "tool.*"}},
		}, nil
	case "get":
		result["runtime_proxy"] = masked(inForce())
	case "set":
		result["message"], err = "the proxy settings are saved and in force", s.save(args)
	case "disable":
		result["message"], err = "the proxy is switched off; any proxy variables still apply", s.save(proxyArgs{Enabled: new(false)})
		if args.ClearEnv && err == nil {
			netguard.Proxies{}.Export()
			result["message"] = "the proxy is switched off, and its variables are unset " + s.lasting()
		}
	case "apply_env":
		if p := inForce().ProxySettings(); !p.Enabled || p.Scope != config.ScopeEnvironment {
			return nil, tools.Errorf(tools.InvalidArgs, "apply_env needs an enabled proxy with the scope environment").
				WithHint("first use action=set enabled=true scope=environment")
		}
		s.export(inForce())
		result["message"] = "the proxy variables are set " + s.lasting()
	case "clear_env":
		netguard.Proxies{}.Export()
		result["message"] = "the proxy variables are unset " + s.lasting()
	}
	if err != nil {
		return nil, err
	}
	saved := inForce()
	if text, err := config.ReadFile(saved.Path); err == nil {
		if edited, err := config.Parse(saved.Home, saved.Path, text); err == nil { // a reload reports its faults
			saved = edited
		}
	}
	variables := netguard.Environment()
	result["proxy"], result["environment"] = masked(saved), map[string]string{
		"HTTP_PROXY": netguard.MaskProxy(variables.HTTP), "HTTPS_PROXY": netguard.MaskProxy(variables.HTTPS),
		"ALL_PROXY": netguard.MaskProxy(variables.All), "NO_PROXY": strings.Join(variables.Bypass, ","),
	}
	return result, nil
}

func (s *proxySwitch) lasting() string {
	if s.daemon {
		return "in the daemon, until it restarts"
	}
	return "for this command only, since no daemon runs"
}

// save changes the file, and puts what it then says in force.
func (s *proxySwitch) save(args proxyArgs) error {
	var saved *config.Config
	unread := false
	err := config.Edit(s.app.config.Home, s.app.config.Path, func(draft *config.Draft) error {
		file, err := os.Stat(draft.Path)
		unread = err == nil && file.ModTime().After(s.configRead)
		wanted := args.onto(draft.ProxySettings())
		if _, err := wanted.Check(); err != nil {
			return err
		}
		err = draft.SetProxy(wanted)
		saved = draft.Config
		return err
	})
	if err != nil {
		return err
	}
	s.apply(saved)
	if s.daemon && !unread && s.app.socket != nil { // or each command would ask for a reload
		s.configRead = time.Now()
		s.app.socket.ConfigRead(s.configRead)
	}
	return nil
}

func (args proxyArgs) onto(p config.Proxy) config.Proxy {
	for field, given := range map[*string]*string{&p.HTTP: args.HTTP, &p.HTTPS: args.HTTPS, &p.All: args.All} {
		if given != nil {
			*field = strings.TrimSpace(*given)
		}
	}
	for field, given := range map[*[]string]*[]string{&p.NoProxy: args.NoProxy, &p.Services: args.Services} {
		if given != nil {
			*field = strings.Fields(strings.ReplaceAll(strings.Join(*given, " "), ",", " "))
		}
	}
	if args.Scope != nil {
		p.Scope = config.ProxyScope(*args.Scope)
	} else if args.Services != nil && len(p.Services) > 0 { // they would have no effect
		p.Scope = config.ScopeServices
	}
	if args.Enabled != nil {
		p.Enabled = *args.Enabled
	} else if args.HTTP != nil || args.HTTPS != nil || args.All != nil {
		p.Enabled = p.HasURL()
	}
	return p
}

func masked(c *config.Config) config.Proxy {
	p := c.ProxySettings()
	p.HTTP, p.HTTPS, p.All = netguard.MaskProxy(p.HTTP), netguard.MaskProxy(p.HTTPS), netguard.MaskProxy(p.All)
	p.NoProxy, p.Services = append([]string{}, p.NoProxy...), append([]string{}, p.Services...)
	return p
}
