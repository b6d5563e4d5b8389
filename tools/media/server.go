package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxComplaint = 300

type object = map[string]any

// A server is an endpoint in use. Nothing is sent to it twice, since each request may be paid for.
type server struct {
	Endpoint
	table string // of config.toml, for hints
	guard netguard.Guard
}

func (f *family) server(name string, endpoint Endpoint) server {
	// The owner chose this address, so it may be a private one.
	return server{endpoint, "[media." + name + "]", netguard.Guard{AllowPrivate: true, Proxy: f.Proxy}}
}

func (e Endpoint) key() (string, error) {
	if e.APIKey == nil {
		return "", nil
	}
	return e.APIKey()
}

func (e Endpoint) available() error {
	_, err := e.key()
	return err
}

// ask posts JSON and reads JSON.
func (s server) ask(ctx context.Context, route string, question object, answer any) error {
	data, err := s.postJSON(ctx, route, question)
	if err != nil {
		return err
	}
	return s.decode(data, answer)
}

func (s server) decode(data []byte, answer any) error {
	var failure struct{ Error any } // a gateway that has begun its answer fails with status 200
	if json.Unmarshal(data, &failure) == nil && failure.Error != nil && s.complaint(data) != "" {
		return s.refusal(http.StatusOK, data)
	}
	if json.Unmarshal(data, answer) != nil {
		return s.lacks("JSON of OpenAI's API")
	}
	return nil
}

func (s server) postJSON(ctx context.Context, route string, question object) ([]byte, error) {
	body := jsontext.Of(question)
	return s.post(ctx, route, "application/json", bytes.NewReader(body), int64(len(body)))
}

func (s server) post(ctx context.Context, route, contentType string, body io.Reader, length int64) ([]byte, error) {
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	base, err := netguard.Parse(s.BaseURL)
	if err != nil {
		return nil, err
	}
	if strings.Trim(base.Path, "/") == "" {
		base.Path = "/v1"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base.JoinPath(route).String(), body)
	if err != nil {
		return nil, netguard.Explain(err)
	}
	request.ContentLength = length
	request.Header.Set("Content-Type", contentType)
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	client := s.guard.Client()
	// The key and the file go only where the config says.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	status, data, err := exchange(client, request)
	switch {
	case err != nil && tools.AsError(err).Code == netguard.Unreachable:
		return nil, tools.AsError(err).WithHint("check that the server runs, and base_url under %s", s.table)
	case err == nil && status != http.StatusOK:
		return nil, s.refusal(status, data)
	}
	return data, err
}

// exchange makes a client's only request.
func exchange(client *http.Client, request *http.Request) (status int, data []byte, err error) {
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, netguard.Explain(err)
	}
	defer response.Body.Close()
	if response.ContentLength <= maxMade {
		data, err = io.ReadAll(io.LimitReader(response.Body, maxMade+1))
	}
	switch {
	case err != nil:
		return 0, nil, netguard.Explain(err)
	case max(response.ContentLength, int64(len(data))) > maxMade:
		return 0, nil, tools.Errorf(tools.TooLarge, "the server's answer is larger than %d MiB", maxMade>>20).WithHint("ask for something smaller")
	}
	return response.StatusCode, data, nil
}

func (s server) refusal(status int, body []byte) error {
	if status == http.StatusUnauthorized { // its words would quote part of the key
		return tools.Errorf(tools.Failed, "the server refused the key (HTTP 401)").WithHint("check the variable that api_key_env names under %s", s.table)
	}
	refusal := tools.Errorf(tools.Failed, "the server answered HTTP %d: %s", status, cmp.Or(s.complaint(body), http.StatusText(status)))
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		refusal.Code = tools.Busy
		return refusal.WithHint("try again later")
	}
	return refusal.WithHint("check the arguments, and base_url and name under %s", s.table)
}

// complaint finds a server's reason. OpenAI's is under "error", and that of the many
// local servers written with FastAPI under "detail".
func (s server) complaint(body []byte) string {
	var answer struct{ Error, Detail, Message any }
	_ = json.Unmarshal(body, &answer) // anything else has no reason to show
	for _, reason := range []any{answer.Error, answer.Detail, answer.Message} {
		if list, ok := reason.([]any); ok && len(list) > 0 {
			reason = list[0]
		}
		if nested, ok := reason.(object); ok {
			if reason = nested["message"]; reason == nil {
				reason = nested["msg"]
			}
		}
		if words, _ := reason.(string); words != "" {
			return s.quote(words)
		}
	}
	return ""
}

// quote makes a server's words fit to show.
func (s server) quote(words string) string {
	key, _ := s.key()
	secret := mask.Of(key)
	return plaintext.Shorten(plaintext.OneLine(secret.Text(words)), maxComplaint)
}

func (s server) lacks(what string) error {
	return tools.Errorf(tools.Failed, "the server's answer holds no %s", what).WithHint("check base_url and name under %s", s.table)
}
