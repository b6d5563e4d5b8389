package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// ending says whether an answer reached the end of the file.
type ending int

const (
	early ending = iota
	certain
	// doubtful is for an answer with no stated size: a cut looks like its end.
	doubtful
)

const unknownSize = -1

// ask makes one request for what is not yet held.
func (t *transfer) ask(ctx context.Context) (_ ending, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(stallTimeout, cancel)
	defer func() {
		if !watchdog.Stop() && err != nil {
			err = tools.Errorf(netguard.Unreachable, "nothing came for %v", stallTimeout).WithHint("check this host's network, and try again")
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url.String(), nil)
	if err != nil {
		return early, err
	}
	request.Header.Set("User-Agent", "edgeclaw")
	request.Header.Set("Accept-Encoding", "identity") // a range counts encoded bytes
	if t.held.size() > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", t.held.size()))
	}
	response, err := t.client.Do(request)
	if err != nil {
		return early, err
	}
	defer response.Body.Close()

	start, size := int64(0), response.ContentLength
	switch status := response.StatusCode; {
	case status == http.StatusRequestedRangeNotSatisfiable && t.held.size() > 0:
		t.pieced = true
		return certain, nil
	case status == http.StatusPartialContent:
		var ok bool
		if start, size, ok = parseRange(response.Header.Get("Content-Range")); !ok || start > t.held.size() {
			t.held.cut(0)
			return early, tools.Errorf(netguard.Unreachable, "the server sent a part that was not asked for").WithHint("serve the file from another server")
		}
	case status != http.StatusOK:
		return early, refusal(response)
	}
	if size > t.limit {
		return early, t.tooLarge()
	}
	t.held.cut(start)
	t.pieced = start > 0
	if err := t.receive(ctx, response.Body, size, watchdog); err != nil {
		return early, err
	}
	switch {
	case size == unknownSize:
		return doubtful, nil
	case t.held.size() < size:
		return early, nil
	}
	return certain, nil
}

func (t *transfer) receive(ctx context.Context, body io.Reader, size int64, watchdog *time.Timer) error {
	for buffer := make([]byte, 32<<10); ; {
		if time.Since(t.reported) >= 250*time.Millisecond {
			t.reported = time.Now()
			tools.Report(ctx, tools.Progress{Stage: "download", Done: len(t.held.data), Total: int(max(size, 0))})
		}
		watchdog.Reset(stallTimeout)
		count, err := body.Read(buffer)
		if t.held.size()+int64(count) > t.limit {
			return t.tooLarge()
		}
		t.held.add(buffer[:count])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (t *transfer) tooLarge() error {
	return tools.Errorf(tools.TooLarge, "it is larger than the limit of %d bytes", t.limit).WithHint("check that it is the right file")
}

// parseRange reads a Content-Range, such as "bytes 100-199/500".
func parseRange(header string) (start, size int64, ok bool) {
	var last int64
	var whole string
	if _, err := fmt.Sscanf(header, "bytes %d-%d/%s", &start, &last, &whole); err != nil || start < 0 || last < start {
		return 0, 0, false
	}
	if whole == "*" {
		return start, unknownSize, true
	}
	size, err := strconv.ParseInt(whole, 10, 64)
	return start, size, err == nil && size > last
}

// busyError is a refusal for now, with the wait that the server asked for.
type busyError struct {
	error
	wait time.Duration
}

func (b *busyError) Unwrap() error { return b.error }

// refusal leaves out the server's own words, which may repeat the query.
func refusal(response *http.Response) error {
	status := response.StatusCode
	answer := func(code tools.Code, hint string) error {
		return tools.Errorf(code, "the server answered %d %s", status, http.StatusText(status)).WithHint("%s", hint)
	}
	switch {
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status/100 == 5:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return &busyError{answer(netguard.Unreachable, "try again later"), time.Duration(seconds) * time.Second}
	case status == http.StatusNotFound, status == http.StatusGone:
		return answer(tools.NotFound, "check the URL")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return answer(tools.Failed, "check the URL's login; a signed link may have expired")
	}
	return answer(tools.Failed, "check that the URL gives a file")
}
