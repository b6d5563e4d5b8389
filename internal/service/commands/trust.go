package commands

import (
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

// SetTrust takes effect at once, on the commands that wait too.
func (s *Service) SetTrust(trust signature.Trust) {
	s.locked(func() { s.trust = trust })
	s.wakeClerk()
}

// Trust is what was last set.
func (s *Service) Trust() signature.Trust {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trust
}

// Reserved reports whether a signed command that is remembered has this id.
func (s *Service) Reserved(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.signedWith(id) != nil
}

// signedWith prefers a command that is not answered.
func (l *ledger) signedWith(id string) (found *entry) {
	for key := range l.signers {
		e := l.named(name{key, id})
		if e != nil && (found == nil || e.pending != nil && found.pending == nil) {
			found = e
		}
	}
	return found
}

// find is the command that who means by an id. Each key has ids of its own, and
// may also mean an unsigned command. The host's user may mean any.
func (l *ledger) find(who tools.Principal, id string) *entry {
	e := l.named(name{id: id})
	if who.Origin.Local() {
		if signed := l.signedWith(id); signed != nil && (e == nil || e.pending == nil) {
			return signed
		}
	} else if own := l.named(name{who.Key, id}); own != nil && who.SpeaksFor(own.sender()) {
		return own
	}
	return e
}

func sender(key string) tools.Principal { return tools.Principal{Origin: tools.MQTT, Key: key} }

func (r record) sender() tools.Principal { return sender(r.Key) }

// stillAllowed is for the last moment before a run. It asks the gate again if the
// command has waited since that passed it.
func (s *Service) stillAllowed(e *entry, request tools.Request, waited bool) error {
	if e.Key == "" && s.Trust().Required {
		return tools.Errorf(tools.Denied, "the command is not signed, and signatures became required while it waited").
			WithHint("nothing was run; sign it and send it with a new id")
	}
	if !waited {
		return nil
	}
	if err := s.options.Gate.Check(e.sender(), request); err != nil && tools.AsError(err).Code == tools.Denied {
		return err
	}
	return nil
}
