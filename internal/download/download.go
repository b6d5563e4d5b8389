// Package download fetches a file whose hash is known, over a network that
// keeps failing. The hash is the only judge of what arrives, so pieces may come
// from different calls and different URLs.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// WrongHash is the code for a file that is not the one asked for.
const WrongHash tools.Code = "wrong_hash"

const (
	defaultLimit = 16 << 20
	stallTimeout = 30 * time.Second
	firstPause   = 250 * time.Millisecond
	longestPause = time.Minute
	// maxFruitless is how many tries in a row may bring nothing new.
	maxFruitless = 7
	maxTries     = 200
	maxRestarts  = 3
)

// Request asks for one file.
type Request struct {
	URL, SHA256  string
	AllowPrivate bool
	// Limit is the largest size, in bytes. The default is 16 MiB.
	Limit int64
	// Folder keeps unfinished downloads for later calls. Empty keeps nothing.
	Folder string
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
}

// Fetch returns the file's bytes, and only if they have the hash asked for.
func Fetch(ctx context.Context, request Request) ([]byte, error) {
	return fetch(ctx, netguard.Guard{AllowPrivate: request.AllowPrivate, Proxy: request.Proxy}, request)
}

type transfer struct {
	client *http.Client
	url    *url.URL
	hash   string
	limit  int64
	held   *partial
	tries  int
	// pieced is set when what is held came in more than one answer.
	pieced   bool
	reported time.Time
}

func fetch(ctx context.Context, guard netguard.Guard, request Request) ([]byte, error) {
	source, err := netguard.Parse(request.URL)
	if err != nil {
		return nil, err
	}
	hash := strings.ToLower(strings.TrimSpace(request.SHA256))
	if sum, err := hex.DecodeString(hash); err != nil || len(sum) != sha256.Size {
		return nil, tools.Errorf(tools.InvalidArgs, "a download needs sha256, as 64 hexadecimal digits").WithHint("`sha256sum FILE` prints it")
	}
	t := &transfer{client: guard.Client(), url: source, hash: hash, limit: cmp.Or(request.Limit, defaultLimit)}
	defer t.client.CloseIdleConnections()
	t.held = openPartial(request.Folder, hash, t.limit)
	defer t.held.close()

	err = t.complete(ctx)
	// The file may have changed between two pieces, or a kept piece be damaged. The
	// same wrong hash twice shows that it is neither.
	for restarts, before := 0, hash; err == nil && t.pieced && t.sum() != hash && t.sum() != before && restarts < maxRestarts; restarts++ {
		before = t.sum()
		t.held.cut(0)
		err = t.complete(ctx)
	}
	if err != nil {
		return nil, t.failure(err)
	}
	data, got := t.held.data, t.sum()
	t.held.cut(0)
	if got != hash {
		return nil, tools.Errorf(WrongHash, "the %d bytes at %s have sha256 %s, not %s", len(data), netguard.Redact(source), got, hash).
			WithHint("check that the URL gives the file itself, not a page about it, and that the hash is this build's")
	}
	tools.Report(ctx, tools.Progress{Stage: "download", Done: len(data), Total: len(data)})
	return data, nil
}

func (t *transfer) sum() string {
	sum := sha256.Sum256(t.held.data)
	return hex.EncodeToString(sum[:])
}

// complete asks until the server has no more to give.
func (t *transfer) complete(ctx context.Context) error {
	furthest, fruitless := t.held.size(), 0
	for {
		t.tries++
		end, err := t.ask(ctx)
		grew := t.held.size() > furthest
		switch {
		case t.held.size() > 0 && t.sum() == t.hash:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && (end == certain || end == doubtful && !grew):
			return nil
		case err == nil:
			err = tools.Errorf(netguard.Unreachable, "the server sent only part of the file")
		}
		if fruitless++; grew {
			furthest, fruitless = t.held.size(), 0
		}
		cause := netguard.Explain(err)
		if cause.Code != netguard.Unreachable || fruitless == maxFruitless || t.tries >= maxTries {
			return cause
		}
		pause := firstPause << fruitless
		if busy, ok := errors.AsType[*busyError](err); ok {
			pause = min(max(pause, busy.wait), longestPause)
		}
		tools.Report(ctx, tools.Progress{Stage: "download", Done: len(t.held.data), Note: cause.Message + "; trying again in " + pause.String()})
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (t *transfer) failure(err error) error {
	cause := tools.AsError(err)
	failure := tools.Errorf(cause.Code, "cannot download %s: %s", netguard.Redact(t.url), cause.Message).WithHint("%s", cause.Hint)
	if cause.Code == tools.TooLarge {
		t.held.cut(0)
	}
	if t.held.kept() && (cause.Code == netguard.Unreachable || cause.Code == tools.Timeout || cause.Code == tools.Cancelled) {
		return failure.WithHint("%d bytes are kept: ask again to go on from there", t.held.size())
	}
	return failure
}
