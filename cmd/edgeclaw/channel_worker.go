package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// outboxGlance is how often the worker looks at the state file's date.
	outboxGlance = 500 * time.Millisecond
	// daemonGlance is how often it looks whether a daemon is still doing its work.
	daemonGlance                      = 5 * time.Second
	firstOutboxRetry, lastOutboxRetry = 2 * time.Second, 5 * time.Minute
	// drainTurn keeps a daemon that is starting from waiting long for the state.
	drainTurn = `{"seconds": 5}`
)

// outboxWorker holds the state only while it sends, so as to be in nobody's way.
type outboxWorker struct {
	cli    *cli
	home   config.Home
	logger *slog.Logger

	retryAt time.Time // zero when nothing waits
	backOff time.Duration
	left    outboxStatus // after the last drain
	said    string
}

func (c *cli) channelWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "worker", Short: "Keep sending messages as they are queued, whenever no daemon does", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := c.findHome()
			if err != nil {
				return err
			}
			return (&outboxWorker{cli: c, home: home, logger: c.logger(slog.LevelInfo)}).run(command.Context())
		},
	}
}

func (w *outboxWorker) run(ctx context.Context) error {
	for first := true; ; first = false {
		seen := w.changed() // before the turn, so as to miss nothing that is queued during it
		if err := w.turn(ctx); err != nil && ctx.Err() == nil {
			if first {
				return err
			}
			w.say(slog.LevelWarn, "cannot work on the outbox; will keep trying", err.Error())
			w.retryLater()
		}
		for due := false; !due; {
			if clock.Sleep(ctx, outboxGlance) != nil {
				return nil //nolint:nilerr // being stopped is how it ends
			}
			due = !w.retryAt.IsZero() && !time.Now().Before(w.retryAt) || !w.left.Running && !w.changed().Equal(seen)
		}
	}
}

func (w *outboxWorker) changed() time.Time {
	info, err := os.Stat(w.home.Database())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// turn drains, if something is new or a retry is due.
func (w *outboxWorker) turn(ctx context.Context) (err error) {
	caller := &client.Client{
		Home: w.home, ConfigPath: w.cli.configPath, Note: func(string) {},
		Options: app.Options{Logger: w.cli.logger(slog.LevelError), Console: os.Stdout},
	}
	defer func() { err = errors.Join(err, caller.Close()) }()
	now, err := outboxCall(ctx, caller, "outbox_status", "{}")
	switch {
	case err != nil:
		return err
	case now.Running:
		w.left, w.retryAt = now, time.Now().Add(daemonGlance)
		w.say(slog.LevelInfo, "the daemon is sending the messages; standing by", "")
		return nil
	case now.Waiting == 0:
	case now.Waiting == w.left.Waiting && now.Dropped == w.left.Dropped && time.Now().Before(w.retryAt):
		return nil
	default:
		if now, err = outboxCall(ctx, caller, "outbox_drain", drainTurn); err != nil {
			return err
		}
	}
	if w.left = now; now.Delivered > 0 || now.Waiting == 0 {
		w.retryAt, w.backOff = time.Time{}, 0
	}
	if now.Refused > 0 {
		w.logger.Warn("messages were refused for good", "count", now.Refused, "fix", "see `edgeclaw channel dead`")
	}
	if now.Waiting == 0 {
		w.say(slog.LevelInfo, "the outbox is empty; waiting for messages", "")
		return nil
	}
	w.retryLater()
	if now.Delivered == 0 && len(now.Recipients) > 0 {
		w.say(slog.LevelWarn, "messages are not getting through; will keep trying", now.Recipients[0].news())
	}
	return nil
}

func (w *outboxWorker) retryLater() {
	w.backOff = min(max(2*w.backOff, firstOutboxRetry), lastOutboxRetry)
	w.retryAt = time.Now().Add(w.backOff)
}

// say logs only what differs from the last thing said.
func (w *outboxWorker) say(level slog.Level, news, cause string) {
	if news == w.said {
		return
	}
	if w.said = news; cause == "" {
		w.logger.Log(context.Background(), level, news)
	} else {
		w.logger.Log(context.Background(), level, news, "cause", cause)
	}
}

// outboxCall does not count it as a failure that a drain leaves messages.
func outboxCall(ctx context.Context, caller *client.Client, tool, args string) (status outboxStatus, err error) {
	reply := caller.Call(ctx, tools.Request{Tool: tool, Args: []byte(args)})
	if !reply.OK {
		if reply.Result = reply.Error.Details; reply.Result == nil {
			return status, reply.Error
		}
	}
	err = json.Unmarshal(reply.Result, &status)
	return status, err
}
