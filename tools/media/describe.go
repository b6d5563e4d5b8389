package media

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/header"
)

const (
	// maxInline, in base64, fits a result that the gate does not clip.
	maxInline    = 180 << 10
	maxVisionMiB = 10
)

type analyzeArguments struct {
	Path   string `json:"path" min:"1"`
	Base64 bool   `json:"include_base64,omitempty" jsonschema:"also return the image as a data URI"`
}

type analysis struct {
	described
	DataURI string `json:"data_uri,omitempty"`
	Note    string `json:"note,omitempty"`
}

func (f *family) analyzeTool() *tools.Tool {
	return tools.New(tools.Spec[analyzeArguments]{
		Name:        "image_analyze",
		Description: "Get an image file's format, width, height and size.",
		Risk:        []tools.Class{tools.Read},
		Aliases:     []tools.Alias{{Name: "image_info"}, {Name: "rune@image-analyze"}},
	}, func(_ context.Context, args analyzeArguments) (result analysis, err error) {
		in, err := f.open(args.Path)
		if err != nil {
			return result, err
		}
		defer in.Close()
		if in.Kind != header.Image {
			return result, in.isNot("an image").WithHint("give a PNG, JPEG, GIF, WebP, BMP or SVG; media_describe takes any file")
		}
		if result.described = in.described; args.Base64 && in.Bytes > maxInline {
			result.Note = fmt.Sprintf("there is no data_uri, because the limit for one is %d KiB", maxInline>>10)
		} else if args.Base64 {
			result.DataURI, err = in.dataURI()
		}
		return result, err
	})
}

func (in input) dataURI() (string, error) {
	content, err := in.content(maxVisionMiB, "for a vision model")
	if err != nil {
		return "", err
	}
	var uri strings.Builder
	uri.Grow(32 + base64.StdEncoding.EncodedLen(int(in.Bytes)))
	uri.WriteString("data:image/" + strings.Replace(in.Format, "svg", "svg+xml", 1) + ";base64,")
	encoder := base64.NewEncoder(base64.StdEncoding, &uri)
	_, err = io.Copy(encoder, content)
	encoder.Close()
	return uri.String(), err
}

type describeArguments struct {
	Path   string `json:"path" min:"1"`
	Prompt string `json:"prompt,omitempty" max:"8000" jsonschema:"a question about an image, for a vision model"`
}

type description struct {
	described
	Extension   string `json:"ext"`
	Description string `json:"description,omitempty"`
	Model       string `json:"model,omitempty"`
}

func (f *family) describeTool() *tools.Tool {
	return tools.New(tools.Spec[describeArguments]{
		Name:        "media_describe",
		Description: "Get a media file's kind, format and length, or ask what an image shows.",
		Risk:        []tools.Class{tools.Read, tools.Model, tools.Net},
		Needs: func(args describeArguments) (tools.Needs, error) {
			if args.Prompt == "" {
				return needs(tools.Read), nil
			}
			if f.Vision.BaseURL == "" {
				return tools.Needs{}, tools.Errorf(tools.Unavailable, "there is no vision model to put the prompt to").
					WithHint(`set base_url and name under [media.vision] in config.toml, or leave "prompt" out`)
			}
			return needs(tools.Read, tools.Model, tools.Net), nil
		},
		Aliases: []tools.Alias{{Name: "rune@media-describe", Adapt: f.askByDefault}},
		Timeout: slow,
	}, func(ctx context.Context, args describeArguments) (result description, err error) {
		in, err := f.open(args.Path)
		if err != nil {
			return result, err
		}
		defer in.Close()
		if result.described, result.Extension = in.described, extension(args.Path); args.Prompt != "" {
			result.Model = f.Vision.Model
			result.Description, err = f.look(ctx, in, args.Prompt)
		}
		return result, err
	})
}

// askByDefault has a picture described with no prompt, as Rune's callers expect.
func (f *family) askByDefault(args map[string]any) error {
	name, _ := args["path"].(string)
	if args["prompt"] == nil && f.Vision.BaseURL != "" && slices.Contains([]string{"png", "jpg", "jpeg", "gif", "webp"}, extension(name)) {
		args["prompt"] = "Describe this image."
	}
	return nil
}

func (f *family) look(ctx context.Context, in input, prompt string) (string, error) {
	if !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, in.Format) {
		return "", in.isNot("a picture that a vision model takes").WithHint(`give a PNG, JPEG, GIF or WebP, or leave "prompt" out`)
	}
	uri, err := in.dataURI()
	if err != nil {
		return "", err
	}
	var answer struct {
		Choices []struct {
			Message struct{ Content, Refusal string }
		}
	}
	vision := f.server("vision", f.Vision)
	// The picture needs no escapes, and encoding it as JSON would copy it twice.
	before, after, _ := strings.Cut(string(jsontext.Of(object{"model": vision.Model, "messages": []object{{"role": "user", "content": []object{
		{"type": "text", "text": prompt}, {"type": "image_url", "image_url": object{"url": ""}},
	}}}})), `{"url":""}`)
	before, after = before+`{"url":"`, `"}`+after
	data, err := vision.post(ctx, "chat/completions", "application/json",
		io.MultiReader(strings.NewReader(before), strings.NewReader(uri), strings.NewReader(after)), int64(len(before)+len(uri)+len(after)))
	if err == nil {
		err = vision.decode(data, &answer)
	}
	if err != nil {
		return "", err
	}
	for _, choice := range answer.Choices {
		if text := afterThinking(choice.Message.Content); text != "" {
			return text, nil
		} else if choice.Message.Refusal != "" {
			return "", tools.Errorf(tools.Failed, "the model refused: %s", vision.quote(choice.Message.Refusal)).WithHint("ask in other words")
		}
	}
	return "", vision.lacks("description")
}

// afterThinking drops the notes with which a reasoning model starts.
func afterThinking(text string) string {
	if _, answer, found := strings.Cut(text, "</think>"); found {
		text = answer
	} else if strings.HasPrefix(strings.TrimSpace(text), "<think>") { // it ran out of tokens in them
		return ""
	}
	return strings.TrimSpace(text)
}
