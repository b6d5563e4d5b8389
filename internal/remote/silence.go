package remote

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (k *call) patience() time.Duration {
	if k.cancelling {
		return min(k.timeout, k.pace.cancelling)
	}
	return k.timeout
}

// deadline is when the device will have been silent for too long.
func (k *call) deadline(line *mqtt.Line) time.Time {
	d, patience := k.known(k.device), k.patience()
	switch lately := time.Since(d.heard) < k.timeout; {
	case !k.sent && !lately && line != nil && line == k.on:
		// Counted from the first question, since a slow broker is not the device's fault.
		return k.asked.Add(min(patience, k.pace.absent))
	case !k.cancelling:
		patience += travelTime(d.underway)
	}
	if d.heard.After(k.began) {
		return d.heard.Add(patience)
	}
	return k.began.Add(patience)
}

// giveUp says what is known of why there is no reply.
func (k *call) giveUp() *tools.Error {
	d := k.known(k.device)
	k.mu.Lock()
	trouble := k.trouble
	if k.line != nil && (k.troubled.Before(k.began) || !k.flapping) {
		trouble = nil
	}
	k.mu.Unlock()

	switch {
	case !k.sent && trouble != nil:
		return tools.Errorf(Offline, "%s cannot be reached: %s", k.device, trouble.Message).WithHint("nothing was sent; %s", trouble.Hint)
	case !k.sent && d.status == saysOffline:
		return tools.Errorf(Offline, "%s is offline", k.device).
			WithHint("nothing was sent; check its power and its network, and that `edgeclaw run` runs there")
	case !k.sent:
		return tools.Errorf(Offline, "the broker shows no device named %s, and none answers", k.device).
			WithHint("nothing was sent; check the name with `edgeclaw fleet list`, and that the broker's ACL lets this login read edgeclaw/%s/#", k.device)
	case trouble != nil:
		failure := k.unknownEnd("no answer from %s: %s", k.device, trouble.Message)
		return failure.WithHint("%s. %s", trouble.Hint, failure.Hint)
	case k.cancelling:
		return k.unknownEnd("%s did not answer the cancel", k.device)
	case d.status == saysOffline:
		return k.unknownEnd("%s went offline during the call", k.device)
	case d.heard.IsZero():
		failure := k.unknownEnd("%s has not answered in %v, though its status says online", k.device, k.timeout)
		return failure.WithHint("a broker denies in silence: check that its ACL lets this login write edgeclaw/%[1]s/cmd and read edgeclaw/%[1]s/reply/+. "+
			"A status can also outlive its device. %s", k.device, failure.Hint)
	}
	return k.unknownEnd("%s has been silent for %v", k.device, k.timeout)
}

// outwaitRefusal is for a device that refuses the key of a question. The command goes
// once more, to get a refusal of its own. If none comes, the device took it before the
// key was revoked, and may still answer.
func (k *call) outwaitRefusal(refusal *tools.Error) error {
	switch {
	case k.distrusted.IsZero():
		k.distrusted, k.due = time.Now(), true
	case time.Since(k.distrusted) >= k.timeout:
		return tools.Errorf(NoAnswer, "%s no longer says how the command stands: %s", k.device, refusal.Message).
			WithHint(InDoubt+" how the command %s ended. If it has not started, it is refused in its turn; "+
				"`edgeclaw call audit_list` on %s shows what ran", k.command.ID, k.device)
	case !k.noted:
		k.noted = true
		k.note(k.device + " no longer trusts this key; waiting for the reply to what it has accepted")
	}
	return nil
}

func (k *call) unknownEnd(format string, args ...any) *tools.Error {
	return tools.Errorf(NoAnswer, format, args...).
		WithHint(InDoubt+" how the command %s ended. If it has not started, it expires in about %v; "+
			"`edgeclaw --device %s call audit_list` shows what ran", k.command.ID, k.pace.lease, k.device)
}

func (k *call) neverArrives() *tools.Error {
	return tools.Errorf(tools.TooLarge, "%s answers, but a request of %d bytes or its reply was lost %d times",
		k.device, len(k.command.Args)+len(k.command.Prompt), maxLosses+1).
		WithHint("nothing was changed; the broker may drop what is over its limit on a message: raise that, or lower chunk_bytes under [fleet]")
}
