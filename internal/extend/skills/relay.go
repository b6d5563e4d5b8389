package skills

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxDownload bounds a repository as it is sent, or a recipe's file.
	maxDownload = 128 << 20
	// maxSilence is how long a server may send nothing.
	maxSilence = 2 * time.Minute
	refsPath   = "/info/refs"
)

// relay stands between git and a server, so that each connection and redirect passes the
// URL guard, the bytes are counted, and git is never told a login.
type relay struct {
	// url is the one that git is given.
	url      string
	server   *http.Server
	client   *http.Client
	received atomic.Int64

	mu         sync.Mutex
	repository *url.URL
	failed     error
}

func startRelay(ctx context.Context, repository *url.URL, guard netguard.Guard) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	secret := "/" + rand.Text() // other users of the host can reach the port
	r := &relay{url: "http://" + listener.Addr().String() + secret, client: guard.Client(), repository: repository}
	r.server = &http.Server{
		Handler: http.StripPrefix(secret, r), ReadHeaderTimeout: maxSilence, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = r.server.Serve(listener) }() // it ends with close
	return r, nil
}

func (r *relay) close() {
	r.server.Close()
	r.client.CloseIdleConnections()
}

// failure says better than git can why a fetch failed, or is nil.
func (r *relay) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if err := r.forward(w, request); err != nil {
		r.mu.Lock()
		failure := netguard.Explain(err)
		r.failed = cmp.Or(r.failed, error(tools.Errorf(failure.Code, "%s: %s", netguard.Redact(r.repository), failure.Message).WithHint("%s", failure.Hint)))
		r.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
}

func (r *relay) forward(w http.ResponseWriter, asked *http.Request) error {
	r.mu.Lock()
	target := *r.repository
	r.mu.Unlock()
	target.Path, target.RawQuery = target.Path+asked.URL.Path, asked.URL.RawQuery
	body, err := io.ReadAll(io.LimitReader(asked.Body, 1<<20))
	if err != nil {
		return err
	}
	header := http.Header{}
	for _, name := range []string{"Accept", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent"} {
		header[name] = asked.Header[name]
	}
	return exchange(asked.Context(), r.client, asked.Method, &target, header, string(body), func(response *http.Response) error {
		if asked.URL.Path == refsPath {
			if response.StatusCode != http.StatusOK {
				return tools.Errorf(tools.NotFound, "the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)).
					WithHint("check the URL; clone a private repository yourself, and install from the folder")
			}
			r.follow(response.Request.URL)
		}
		w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
		w.WriteHeader(response.StatusCode)
		return copyLimited(w, response.Body, &r.received)
	})
}

// follow sends the later requests to where the first was redirected, as git would.
func (r *relay) follow(final *url.URL) {
	r.mu.Lock()
	defer r.mu.Unlock()
	moved := &url.URL{Scheme: final.Scheme, Host: final.Host, Path: strings.TrimSuffix(final.Path, refsPath)}
	if netguard.SameServer(r.repository, moved) {
		moved.User = r.repository.User
	}
	r.repository = moved
}

// exchange makes a request, and gives up on a server that falls silent.
func exchange(ctx context.Context, client *http.Client, method string, to *url.URL, header http.Header, body string, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() {
		cancel(tools.Errorf(netguard.Unreachable, "the server sent nothing for %v", maxSilence).WithHint("try again"))
	})
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, method, to.String(), strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		response.Body = watched{response.Body, silence}
		err = read(response)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

type watched struct {
	io.ReadCloser
	silence *time.Timer
}

func (w watched) Read(to []byte) (int, error) {
	w.silence.Reset(maxSilence)
	return w.ReadCloser.Read(to)
}

func copyLimited(to io.Writer, from io.Reader, total *atomic.Int64) error {
	copied, err := io.Copy(to, io.LimitReader(from, maxDownload+1-total.Load()))
	if total.Add(copied) > maxDownload {
		return tools.Errorf(tools.TooLarge, "the download is larger than the limit of %d MiB", maxDownload>>20).
			WithHint("fetch it yourself, and install from the folder")
	}
	return err
}
