package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// handoverPatience is how long the state may be held by a process that does not
// answer, as one does while it starts or winds up a flash.
const handoverPatience = 2 * time.Minute

// notePatience is how long a command waits in silence.
const notePatience = time.Second

// LeaseVariable has, in the environment, the ids of the leases that a command runs under.
const LeaseVariable = "EDGECLAW_LEASE"

// Client makes the CLI's calls: through the edgeclaw that holds the state or,
// when none does, by becoming that one until Close. Calls may run side by side.
type Client struct {
	Home config.Home
	// ConfigPath is the value of --config, or "".
	ConfigPath string
	Options    Options
	// Approve asks the person at the terminal. It is nil when there is none.
	Approve tools.Approver

	// Note tells the person why a command waits, or may surprise them.
	Note func(text string)

	mu         sync.Mutex // held while it looks for a way
	toldOfLoss bool
	warned     bool
	local      *App
	configRead time.Time // the config file's time, when local was built from it
	stopGuests context.CancelFunc
}

// Call makes one call, with progress going to ctx's receiver.
func (c *Client) Call(ctx context.Context, request tools.Request) tools.Reply {
	remote, err := c.reach(ctx)
	if err != nil {
		return tools.Failure(request.ID, err)
	}
	if remote != nil {
		defer remote.Close()
		return remote.Call(ctx, request, c.Approve)
	}
	return c.local.registry.Call(tools.WithApprover(ctx, c.Approve), tools.Principal{Origin: tools.CLI}, request)
}

// Tools describes every tool.
func (c *Client) Tools(ctx context.Context) ([]tools.Info, error) {
	remote, err := c.reach(ctx)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		defer remote.Close()
		return remote.Tools()
	}
	return c.local.registry.List(), nil
}

// Close lets go of the state, once other commands' calls through it have ended.
func (c *Client) Close() error {
	if c.local == nil {
		return nil
	}
	defer c.stopGuests()
	defer time.AfterFunc(notePatience, func() {
		c.Note("another edgeclaw command is working through this one, perhaps on a flash; waiting for it")
	}).Stop()
	if c.local.store.Commits() > 0 { // on a host with no daemon, nobody else would
		c.local.newState().SnapshotIfOld(context.Background())
	}
	err := c.local.Close()
	if c.local.store.Damage() != nil { // which the next command's brief check may miss
		err = errors.Join(err, c.recoverState())
	}
	return err
}

// Idle is for a command that waits for a person, and makes no call until resume.
// Opening a port again resets an Arduino, so the client keeps the state and the
// boards unless another edgeclaw waits for them or the config has changed.
func (c *Client) Idle() (resume func()) {
	if c.local == nil || c.local.socket == nil {
		c.Release() // with no socket, nobody could ask
		return func() {}
	}
	resumed, wanted := make(chan struct{}), c.local.socket.Wanted()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for c.local != nil {
			select {
			case <-wanted:
				c.Release()
			case <-resumed:
				if !c.configTime().Equal(c.configRead) || c.local.store.Damage() != nil {
					c.Release()
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(resumed)
		watcher.Wait()
	})
}

// Release lets go of the state until the next call, unless other commands work
// through this one. No call of its own may be under way.
func (c *Client) Release() {
	if c.local == nil || c.local.socket != nil && c.local.socket.Clients() > 0 {
		return
	}
	if err := c.Close(); err != nil {
		c.Note("the state did not close cleanly: " + err.Error())
	}
	c.local = nil
}

func (c *Client) recoverState() error {
	db, err := store.OpenWith(c.Home.Database(), store.Options{Logger: c.Options.Logger, Recover: true})
	if err != nil {
		return err
	}
	c.toldOfLoss = false
	c.tellOfLoss()
	return db.Close()
}

// tellOfLoss goes on until a person has dismissed the loss.
func (c *Client) tellOfLoss() {
	if c.toldOfLoss || c.Note == nil {
		return
	}
	c.toldOfLoss = true
	if loss := store.LastLoss(c.Home.Database()); loss != nil {
		c.Note(loss.String() + ". `edgeclaw state dismiss` ends this note")
	}
}

// reach returns a connection, or nil once c.local is open.
func (c *Client) reach(ctx context.Context) (*socket.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := time.AfterFunc(3*notePatience, func() { c.Note("waiting for the edgeclaw that holds " + c.Home.Database()) })
	defer waiting.Stop()
	defer c.tellOfLoss()
	for began := time.Now(); c.local == nil; {
		if remote, err := socket.DialUnder(string(c.Home), os.Getenv(LeaseVariable)); err == nil {
			usable, err := c.mayUse(remote.Server)
			if usable {
				return remote, nil
			}
			if remote.Close(); err != nil {
				return nil, err
			}
		}
		err := c.openLocal() // which waits a moment for the lock
		if err != nil && (tools.AsError(err).Code != tools.Busy || ctx.Err() != nil || time.Since(began) > handoverPatience) {
			return nil, err
		}
	}
	return nil, nil
}

func (c *Client) configTime() time.Time {
	file, err := os.Stat(cmp.Or(c.ConfigPath, c.Home.Config()))
	if err != nil {
		return time.Time{}
	}
	return file.ModTime()
}

func (c *Client) openLocal() error {
	c.configRead = c.configTime()
	settings, err := config.Load(c.Home, c.ConfigPath)
	if err != nil {
		return err
	}
	settings.State.Brief = true
	if c.local, err = open(settings, c.Options); err != nil {
		return err
	}
	// Interrupting this command does not cancel another's call.
	guests, stop := context.WithCancel(context.Background())
	c.stopGuests = stop
	_ = c.local.listen(guests, false) // without the socket, other commands wait their turn
	return nil
}

// mayUse keeps a call from reaching the boards of a config that the user did not
// mean. With no --config, the daemon's is meant.
func (c *Client) mayUse(server socket.Server) (bool, error) {
	meant, _ := filepath.Abs(cmp.Or(c.ConfigPath, c.Home.Config()))
	ours, _ := os.Stat(meant)
	theirs, missing := os.Stat(server.Config)
	same := meant == server.Config || os.SameFile(ours, theirs)
	edited := missing == nil && theirs.ModTime().After(server.Started)
	switch {
	case !server.Daemon && os.Getenv(LeaseVariable) == "":
		return same, nil // a command with another config ends soon, unless it waits for this one
	case !same && c.ConfigPath != "":
		return false, tools.Errorf(config.BadConfig, "the %s (pid %d) uses %s, not %s", map[bool]string{true: "daemon", false: "running command"}[server.Daemon], server.PID, server.Config, c.ConfigPath).
			WithHint("leave out --config, stop the daemon, or use another EDGECLAW_HOME")
	case edited && !c.warned:
		c.warned = true
		c.Note(fmt.Sprintf("%s has changed since the daemon read it; `kill -HUP %d` applies that", server.Config, server.PID))
	}
	return true, nil
}
