package remote

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// anyDevice stands for the device in the address of a group's answers.
	anyDevice = "+"
	// maxReports is how many progress reports wait for a slow receiver.
	maxReports = 256
)

// address is where the answers to one id come from.
type address struct{ device, id string }

// device is what is known of one. The connection's lock guards it.
type device struct {
	status presence
	heard  time.Time // when it last answered or reported on a call of ours
	// skew is how far its clock is ahead of ours.
	skew     time.Duration
	noClock  bool
	underway int // bytes sent to it, and not known to have arrived
}

type presence int

const (
	noStatus presence = iota
	saysOffline
	saysOnline
)

// letter is a reply or, if that is nil, a progress report.
type letter struct {
	address
	reply    *tools.Reply
	progress tools.Progress
	// key labels the key that signed the command, and stored is when the ledger got the reply, if it did.
	key    string
	stored time.Time
}

// inbox holds one caller's letters, since the connection's reader must not wait.
type inbox struct {
	wake      chan struct{}
	addresses []address
	letters   []letter
	// answered has the addresses whose reply is among the letters.
	answered map[address]bool
}

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1), answered: map[address]bool{}} }

func (c *Conn) listen(in *inbox, at address) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in.addresses, c.inboxes[at] = append(in.addresses, at), append(c.inboxes[at], in)
}

func (c *Conn) closeInbox(in *inbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, at := range in.addresses {
		if c.inboxes[at] = slices.DeleteFunc(c.inboxes[at], func(other *inbox) bool { return other == in }); len(c.inboxes[at]) == 0 {
			delete(c.inboxes, at)
		}
	}
}

func (c *Conn) collect(in *inbox) (letters []letter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	letters, in.letters = in.letters, nil
	clear(in.answered)
	return letters
}

// update changes what is known of a device, and returns it.
func (c *Conn) update(name string, change func(*device)) device {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.devices[name] == nil {
		c.devices[name] = &device{}
	}
	change(c.devices[name])
	return *c.devices[name]
}

func (c *Conn) known(name string) device { return c.update(name, func(*device) {}) }

// hear takes the device's name from the topic, which the broker's ACL vouches
// for, and never from the payload.
func (c *Conn) hear(m mqtt.Message) {
	levels := strings.Split(m.Topic, "/")
	if len(levels) < 3 || levels[0] != "edgeclaw" || names.CheckDevice(levels[1]) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(levels) == 3 && levels[2] == "status" {
		c.hearStatus(levels[1], m.Payload)
	}
	if len(levels) != 4 || m.Retained { // no device retains an answer
		return
	}
	from := address{levels[1], levels[3]}
	inboxes := c.inboxes[from]
	if levels[2] == "reply" {
		inboxes = slices.Concat(inboxes, c.inboxes[address{anyDevice, from.id}])
	}
	if len(inboxes) == 0 {
		return
	}
	news, ok := parseLetter(from, levels[2], m.Payload)
	if !ok || news.reply != nil && !c.isOurs(news) {
		return
	}
	if d := c.devices[from.device]; d != nil {
		d.heard = time.Now()
	}
	for _, in := range inboxes {
		if in.answered[from] || news.reply == nil && len(in.letters) >= maxReports {
			continue
		}
		in.letters, in.answered[from] = append(in.letters, news), news.reply != nil
		signal(in.wake)
	}
}

func (c *Conn) hearStatus(name string, payload []byte) {
	status, ok := parseStatus(payload)
	for count := range c.census {
		count.add(name, status, ok)
	}
	d := c.devices[name]
	if d == nil {
		return
	}
	switch {
	case !ok:
		d.status = noStatus
	case status.Online:
		d.status = saysOnline
	default:
		d.status = saysOffline
	}
	for at, inboxes := range c.inboxes {
		if at.device == name {
			for _, in := range inboxes {
				signal(in.wake)
			}
		}
	}
}

// isOurs passes over the reply to someone else's command with the same id. One
// to a signed command names the key, unless the device did not get as far as that.
func (c *Conn) isOurs(news letter) bool {
	switch {
	case c.options.Key == nil:
		return news.key == ""
	case news.key != "":
		return c.options.Key.Public().HasLabel(news.key)
	}
	return !news.reply.OK && slices.Contains([]tools.Code{signature.Bad, tools.BadRequest, tools.TooLarge}, news.reply.Error.Code)
}

// parseLetter passes only what a device could have sent, so that callers can
// rely on a reply's having either a result or an error.
func parseLetter(from address, kind string, payload []byte) (letter, bool) {
	news := letter{address: from}
	switch kind {
	case "progress":
		err := json.Unmarshal(payload, &news.progress)
		return news, err == nil && news.progress.Stage != "" && news.progress.Done >= 0 && news.progress.Total >= 0
	case "reply":
		var reply struct {
			tools.Reply
			Key  string
			Time time.Time
		}
		if json.Unmarshal(payload, &reply) != nil || reply.ID != from.id {
			return news, false
		}
		news.reply, news.key, news.stored = &reply.Reply, reply.Key, reply.Time
		if reply.OK {
			return news, reply.Error == nil && len(reply.Result) > 0
		}
		return news, reply.Error != nil && reply.Error.Code != ""
	}
	return news, false
}
