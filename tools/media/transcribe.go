package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/header"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/transcript"
)

const (
	maxTranscript                 = 1 << 20
	maxUploadMiB, maxRecordingMiB = 25, 256
	// maxSeconds of whisper's samples fit in maxMade.
	maxSeconds, whisperRate = 15 * 60, 16000
)

type transcribeArguments struct {
	Path     string `json:"path" min:"1"`
	Language string `json:"language,omitempty" max:"16" jsonschema:"a code such as en; found out if left out"`
}

type transcription struct {
	Path       string  `json:"path"`
	Text       string  `json:"text"`
	Transcript string  `json:"transcript"` // the same, under the name that some callers know
	Language   string  `json:"language,omitempty"`
	Seconds    float64 `json:"duration_seconds,omitempty"`
	Engine     string  `json:"engine,omitempty"`
	Note       string  `json:"note,omitempty"`
}

func (f *family) transcribeTool() *tools.Tool {
	description := "Get the words of a recording, or of a subtitle or transcript file."
	if f.Transcription.BaseURL == "" && f.Whisper.Model == "" {
		description = "Get the words of a subtitle or transcript file."
	}
	return tools.New(tools.Spec[transcribeArguments]{
		Name:        "speech_to_text",
		Description: description,
		Risk:        []tools.Class{tools.Read, tools.Net},
		Needs: func(args transcribeArguments) (tools.Needs, error) {
			_, err := languageCode(args.Language)
			if f.Transcription.BaseURL == "" || isTranscript(args.Path) {
				return needs(tools.Read), err
			}
			return needs(tools.Read, tools.Net), err
		},
		Aliases: []tools.Alias{{Name: "media_transcribe"}, {Name: "rune@media-transcribe"}, {Name: "rune@speech-to-text"}},
		Timeout: slow,
	}, func(ctx context.Context, args transcribeArguments) (result transcription, err error) {
		if isTranscript(args.Path) {
			result, err = f.readTranscript(args.Path)
		} else {
			result, err = f.listen(ctx, args)
		}
		if result.Text == "" && result.Note == "" {
			result.Note = "the file holds no words"
		}
		result.Path, result.Transcript = args.Path, result.Text
		return result, err
	})
}

// isTranscript goes by the name, so that policy knows before the call whether a file will be sent.
func isTranscript(name string) bool {
	return slices.Contains([]string{"txt", "md", "srt", "vtt"}, extension(name))
}

// languageCode makes "en" of "en-GB", and "" of "auto".
func languageCode(language string) (string, error) {
	code, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(language)), "_", "-"), "-")
	switch {
	case language == "" || code == "auto":
		return "", nil
	case len(code) < 2 || len(code) > 3 || strings.Trim(code, "abcdefghijklmnopqrstuvwxyz") != "":
		return "", tools.Errorf(tools.InvalidArgs, "%s is not a language's code", names.Quote(language)).WithHint(`give one such as "en" or "de", or leave it out`)
	}
	return code, nil
}

func (f *family) readTranscript(name string) (result transcription, err error) {
	data, err := f.files.ReadFile(name, maxTranscript)
	if err != nil {
		return result, err
	}
	if data = plaintext.Clean(data); bytes.IndexByte(data, 0) >= 0 {
		return result, tools.Errorf(tools.InvalidArgs, "%s is not text", names.Quote(name)).WithHint("save it as UTF-8; if it is a recording, give it that format's ending")
	}
	if !utf8.Valid(data) {
		data = []byte(plaintext.Windows1252.Decode(data))
		result.Note = "the file is not UTF-8, and was read as Windows-1252"
	}
	if result.Text = strings.TrimSpace(string(data)); extension(name) == "srt" || extension(name) == "vtt" {
		if words, ok := transcript.Words(result.Text); ok {
			result.Text = words
		} else {
			result.Note = "the file has no subtitle times, so this is all of its text"
		}
	}
	return result, nil
}

func (f *family) listen(ctx context.Context, args transcribeArguments) (result transcription, err error) {
	in, err := f.open(args.Path)
	if err != nil {
		return result, err
	}
	defer in.Close()
	language, _ := languageCode(args.Language) // Needs has checked it
	switch {
	case in.Kind != header.Audio && in.Kind != header.Video:
		err = in.isNot("a recording").WithHint("give WAV, FLAC, MP3, Ogg, MP4, AVI or Matroska, or a transcript that ends in .txt, .md, .srt or .vtt")
	case in.SampleRate == 0 && in.Kind == header.Video:
		err = tools.Errorf(tools.InvalidArgs, "%s has no sound", names.Quote(in.Path)).WithHint("give a recording with a sound track")
	case f.Transcription.BaseURL != "":
		result, err = f.upload(ctx, in, language)
	case f.Whisper.Model != "":
		result, err = f.whisper(ctx, in, language)
	default:
		err = tools.Errorf(tools.Unavailable, "nothing is set up to recognise speech").
			WithHint("install whisper.cpp and set whisper_model under [media] in config.toml, or set an endpoint under [media.transcription]")
	}
	result.Text = strings.Join(strings.Fields(strings.ReplaceAll(result.Text, "[BLANK_AUDIO]", "")), " ")
	if in.Truncated {
		result.Note = "the recording is cut short"
	}
	return result, err
}

func (f *family) upload(ctx context.Context, in input, language string) (transcription, error) {
	content, err := in.content(maxUploadMiB, "for an endpoint")
	if err != nil {
		return transcription{}, err
	}
	// The file is streamed between the form's two ends. Writing to a buffer cannot fail.
	var ends bytes.Buffer
	form := multipart.NewWriter(&ends)
	_ = form.WriteField("model", f.Transcription.Model)
	_ = form.WriteField("response_format", "json")
	if language != "" && strings.HasPrefix(f.Transcription.Model, "gpt-transcribe") {
		_ = form.WriteField("languages[]", language)
	} else if language != "" {
		_ = form.WriteField("language", language)
	}
	// Servers go by the ending, and know these two under their relatives' names.
	_, _ = form.CreateFormFile("file", "recording."+strings.NewReplacer("matroska", "webm", "mov", "mp4").Replace(in.Format))
	split := ends.Len()
	form.Close()
	body := io.MultiReader(bytes.NewReader(ends.Bytes()[:split]), content, bytes.NewReader(ends.Bytes()[split:]))

	endpoint := f.server("transcription", f.Transcription)
	data, err := endpoint.post(ctx, "audio/transcriptions", form.FormDataContentType(), body, int64(ends.Len())+in.Bytes)
	if err != nil {
		return transcription{}, err
	}
	var answer struct{ Text *string }
	if json.Unmarshal(data, &answer) != nil || answer.Text == nil {
		if reason := endpoint.complaint(data); reason != "" { // whisper-server fails with status 200
			return transcription{}, tools.Errorf(tools.Failed, "the server could not transcribe it: %s", reason).WithHint("give a WAV file, or start whisper-server with --convert")
		}
		return transcription{}, endpoint.lacks("text")
	}
	return transcription{Text: *answer.Text, Language: language, Seconds: in.Seconds, Engine: endpoint.Model}, nil
}

func (f *family) whisper(ctx context.Context, in input, language string) (result transcription, err error) {
	whisper, err := f.find(f.Whisper, "whisper-cli", "whisper", "")
	if err != nil {
		return result, err
	}
	if err := f.modelTurn.Take(ctx); err != nil {
		return result, err
	}
	defer f.modelTurn.Give()
	wav, seconds, err := f.asWAV(ctx, in)
	if err != nil {
		return result, err
	}
	const hint = "check the language, and that whisper_model under [media] is a whole ggml model"
	report, err := f.confined(ctx, "whisper-cli", hint, sandbox.Command{Input: wav, Args: []string{
		whisper.path, "--model", whisper.files[0], "--language", cmp.Or(language, "auto"), "--threads", strconv.Itoa(min(runtime.NumCPU(), 4)),
		"--no-prints", "--output-json", "--output-file", "-", "--file", "-",
	}}, whisper.show()...)
	if err != nil {
		return result, err
	}
	var heard struct {
		Result        struct{ Language string }
		Transcription []struct{ Text string }
	}
	if json.Unmarshal(report, &heard) != nil {
		return result, tools.Errorf(tools.Failed, "whisper-cli printed no transcript").WithHint("use whisper.cpp 1.8 or later")
	}
	for _, segment := range heard.Transcription {
		result.Text += segment.Text
	}
	result.Language, result.Seconds, result.Engine = heard.Result.Language, seconds, "whisper.cpp"
	return result, nil
}

// asWAV decodes a recording. ffmpeg gets its bytes and is told their format, so that it
// follows no playlist or address in them.
func (f *family) asWAV(ctx context.Context, in input) (wav io.Reader, seconds float64, err error) {
	tooLong := tools.Errorf(tools.TooLarge, "%s is longer than %d minutes", names.Quote(in.Path), maxSeconds/60).
		WithHint("split it, as with: ffmpeg -i FILE -f segment -segment_time 600 part%%d.wav")
	content, err := in.content(maxRecordingMiB, "for a recording")
	switch installed := sandbox.Find("ffmpeg") != ""; {
	case err != nil:
		return nil, 0, err
	case in.Seconds > maxSeconds:
		return nil, 0, tooLong
	case !installed && in.Format == "wav":
		return content, in.Seconds, nil
	case !installed:
		return nil, 0, tools.Errorf(tools.Unavailable, "ffmpeg, which decodes %s, is not installed", in.Format).WithHint("sudo apt install ffmpeg, or give a WAV file")
	}
	convert := ` -map 0:a:0 -t ` + strconv.Itoa(maxSeconds+1) + ` -ac 1 -ar ` + strconv.Itoa(whisperRate) + ` -f s16le pipe:1`
	args := strings.Fields(`ffmpeg -nostdin -v error -protocol_whitelist pipe -f ` + in.Format + ` -i pipe:0` + convert)
	if in.Format == "mp4" || in.Format == "mov" { // its index is often at its end, where a pipe cannot seek
		args = []string{"/bin/sh", "-c", `cat >"$TMPDIR/in" && exec ffmpeg -nostdin -v error -protocol_whitelist file -f mov -i "file:$TMPDIR/in"` + convert}
	}
	samples, err := f.confined(ctx, "ffmpeg", "check that the recording plays", sandbox.Command{Args: args, Input: content})
	if seconds = float64(len(samples)/(2*whisperRate/1000)) / 1000; seconds > maxSeconds {
		return nil, 0, tooLong
	}
	return io.MultiReader(bytes.NewReader(wavHeader(whisperRate, len(samples))), bytes.NewReader(samples)), seconds, err
}
