package media

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const testKey = "sk-secret"

func serve(t *testing.T, handler http.HandlerFunc) Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	e := Endpoint{BaseURL: server.URL, Model: "m", APIKey: func() (string, error) { return testKey, nil }}
	return Options{Speech: e, Transcription: e, Vision: e, Images: e, Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }}
}

// The fields are those of OpenAI's Python SDK 3.76.1.
func TestRequestsFollowOpenAIsAPI(t *testing.T) {
	encoded, sound := base64.StdEncoding.EncodeToString([]byte(smallPNG())), string(wavHeader(8000, 800))+strings.Repeat(".", 800)
	exchanges := map[string][2]string{
		"/v1/audio/speech":         {`{"input":"hi","model":"m","response_format":"wav","voice":"alloy"}`, string(wavHeader(8000, -1)) + sound[44:]},
		"/v1/audio/transcriptions": {`{"file":["recording.wav","true"],"language":["de"],"model":["m"],"response_format":["json"]}`, `{"text":" Hallo\n"}`},
		"/v1/images/generations":   {`{"model":"m","prompt":"a shed","size":"1024x1024"}`, `{"data":[{"b64_json":"` + encoded + `","revised_prompt":"a red shed"}]}`},
		"/v1/chat/completions": {
			`{"messages":[{"content":[{"text":"What?","type":"text"},{"image_url":{"url":"data:image/png;base64,` + encoded + `"},"type":"image_url"}],"role":"user"}],"model":"m"}`,
			`{"choices":[{"message":{"content":"<think>hm</think> A shed."}}]}`,
		},
	}
	r := newRig(t, serve(t, func(w http.ResponseWriter, request *http.Request) {
		var body []byte
		if file, about, err := request.FormFile("file"); err == nil {
			sent, _ := io.ReadAll(file)
			request.MultipartForm.Value["file"] = []string{about.Filename, string(jsontext.Of(string(sent) == sound))}
			body, _ = json.Marshal(request.MultipartForm.Value)
		} else {
			body, _ = io.ReadAll(request.Body)
		}
		if string(body) != exchanges[request.URL.Path][0] || request.Header.Get("Authorization") != "Bearer "+testKey {
			t.Errorf("%s got %s", request.URL, body)
		}
		_, _ = io.WriteString(w, exchanges[request.URL.Path][1])
	}))
	spoken := r.gives("text_to_speech", object{"text": "hi"}, object{"duration_seconds": 0.05})["path"]
	r.gives("speech_to_text", object{"path": spoken, "language": "DE"}, object{"text": "Hallo"})
	made := r.gives("rune@image-generate", object{"prompt": "a shed"}, object{"format": "png", "revised_prompt": "a red shed"})["path"]
	r.gives("media_describe", object{"path": made, "prompt": "What?"}, object{"description": "A shed.", "model": "m"})

	r.needs("text_to_speech", object{"text": "a"}, "[write net]")
	r.needs("speech_to_text", object{"path": "a.wav"}, "[read net]")
	r.needs("speech_to_text", object{"path": "a.srt"}, "[read]")
	r.needs("image_generate", object{"prompt": "a"}, "[write net]")
	r.needs("rune__media-describe", object{"path": "a.JPG"}, "[read model net]")
	r.needs("rune@media-describe", object{"path": "a.wav"}, "[read]")
	r.needs("media_describe", object{"path": "a.jpg"}, "[read]")
	r.needs("media_describe", object{"path": "a"}, "[read]")
	r.needs("media_describe", object{"path": "a", "prompt": "a"}, "[read model net]")
	r.refuses("image_generate", object{"prompt": "unsent", "path": "../a.png"}, tools.Denied, "workspace")
}

func TestAServerThatMisbehavesLosesNothing(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		code   tools.Code
		words  string
	}{
		{401, `{"error":{"message":"sk-sec***"}}`, tools.Failed, "api_key_env"},
		{400, `{"error":{"message":"no size for ` + testKey + `"}}`, tools.Failed, "no size for ***"},
		{429, `{"error":"slow down"}`, tools.Busy, "slow down"},
		{400, `{"detail":{"error":"validation_error","message":"no such voice"}}`, tools.Failed, "no such voice"},
		{404, `{"detail":"no such model"}`, tools.Failed, "no such model"},
		{422, `{"detail":[{"msg":"size is odd"}]}`, tools.Failed, "size is odd"},
		{400, `{"object":"error","message":"too long"}`, tools.Failed, "too long"},
		{200, `{"error":{"message":"out of credit"}}`, tools.Failed, "out of credit"},
		{307, ``, tools.Failed, "HTTP 307"},
		{200, `<html>`, tools.Failed, "no JSON"},
		{200, `{"data":[]}`, tools.Failed, "no image"},
		{200, `{"data":[{"b64_json":"PHN2Zy8+"}]}`, tools.Failed, "no whole image"},
		{200, `endless`, tools.TooLarge, "32 MiB"},
	} {
		r := newRig(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
			for _, err := io.WriteString(w, test.body); err == nil && test.body == "endless"; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		}))
		r.write("a.png", "old")
		if r.refuses("image_generate", object{"prompt": "a", "path": "a.png"}, test.code, test.words); string(r.read("a.png")) != "old" {
			t.Errorf("%s replaced the file", test.body)
		}
	}
}

func TestAnImagesAddressIsJudged(t *testing.T) {
	r := newRig(t, serve(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			_, _ = io.WriteString(w, `{"data":[{"url":"http://`+request.Host+`/a.png"}]}`)
		} else if request.Header.Get("Authorization") == "" {
			_, _ = io.WriteString(w, smallPNG())
		}
	}))
	r.refuses("image_generate", object{"prompt": "a"}, tools.Denied, "allow_private")
	made := r.gives("image_generate", object{"prompt": "a", "path": "a.jpg", "allow_private": true}, object{"width": 3})
	if !strings.HasSuffix(made["path"].(string), ".png") || made["note"] == nil {
		t.Errorf("a PNG was saved as %v", made)
	}
}

func TestTheChatModelDraws(t *testing.T) {
	const scripted = `<svg><script>alert(1)</script></svg>`
	answers := []string{scripted, "<think><svg></think>Here:\n```svg\n<svg viewBox=\"0 0 8 4\"><rect/></svg>\n```", scripted, "I cannot draw."}
	var told []string
	r := newRig(t, Options{Draw: func(_ context.Context, instructions, _ string) (string, error) {
		told = append(told, instructions)
		return answers[len(told)-1], nil
	}})
	r.gives("image_generate", object{"prompt": "a shed", "path": "a.svg", "size": "8 X 4"}, object{"format": "svg", "width": 8})
	r.refuses("image_generate", object{"prompt": "a shed", "path": "a.svg"}, tools.Failed, "no whole <svg>")
	if got := string(r.read("a.svg")); got != `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 4"><rect/></svg>`+"\n" {
		t.Errorf("saved %q", got)
	}
	if !strings.Contains(told[0], "0 0 8 4") || !strings.Contains(told[1], "refused") {
		t.Errorf("the model was told %q", told)
	}
	r.needs("image_generate", object{"prompt": "a"}, "[write model]")
	r.refuses("image_generate", object{"prompt": "a", "path": "a.png"}, tools.Unavailable, "[media.images]")
	r.refuses("image_generate", object{"prompt": "a", "size": "big"}, tools.InvalidArgs, "1024x768")
	newRig(t, Options{}).refuses("image_generate", object{"prompt": "a"}, tools.Unavailable, "[model]")
}

func TestAModelsUnfinishedThoughtsAreNoDescription(t *testing.T) {
	r := newRig(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"<think>It might be"}}]}`)
	}))
	r.write("a.png", smallPNG())
	r.refuses("rune@media-describe", object{"path": "a.png"}, tools.Failed, "no description")
}

func TestOnlyTheDrawingIsSaved(t *testing.T) {
	const drawing = `<svg xmlns="http://www.w3.org/2000/svg"><svg><rect/></svg></svg>`
	for _, answer := range []string{
		drawing, "`" + drawing + "`",
		"Here is the `<svg>`:\n" + drawing + "\nIt ends with `</svg>`.",
		"Here is the <svg>:\n```xml\n" + drawing + "\n```\nOr plainer:\n```\n<svg></svg>\n```",
	} {
		if got, err := findSVG(answer); err != nil || string(got) != drawing+"\n" {
			t.Errorf("%q gave %q, %v", answer, got, err)
		}
	}
}
