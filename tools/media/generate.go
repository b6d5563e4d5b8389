package media

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/markup"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media/internal/header"
)

type generateArguments struct {
	Prompt       string `json:"prompt" min:"1" max:"32000" jsonschema:"what the image should show"`
	Path         string `json:"path,omitempty" jsonschema:"a .svg, .png, .jpg or .webp file to write"`
	Size         string `json:"size,omitempty" default:"1024x1024" max:"16"`
	AllowPrivate bool   `json:"allow_private,omitempty" grant:"true" jsonschema:"fetch the image even from a local address"`
}

type generated struct {
	described
	RevisedPrompt string `json:"revised_prompt,omitempty"`
	Note          string `json:"note,omitempty"`
}

func (f *family) generateTool() *tools.Tool {
	return tools.New(tools.Spec[generateArguments]{
		Name:        "image_generate",
		Description: "Make an image file from a description.",
		Risk:        []tools.Class{tools.Write, tools.Model, tools.Net},
		Needs:       f.generateNeeds,
		Aliases:     []tools.Alias{{Name: "rune@image-generate"}},
		Timeout:     slow,
		Available: func() error {
			switch {
			case f.Draw != nil:
				return nil
			case f.Images.BaseURL != "":
				return f.Images.available()
			}
			return tools.Errorf(tools.Unavailable, "there is no model to make images with").
				WithHint("in config.toml, set base_url and name under [media.images], or under [model] for SVG drawings")
		},
	}, func(ctx context.Context, args generateArguments) (generated, error) {
		if err := f.checkPlace(args.Path); err != nil {
			return generated{}, err
		}
		if f.wantsDrawing(args) {
			return f.draw(ctx, args)
		}
		return f.paint(ctx, args)
	})
}

func (f *family) wantsDrawing(args generateArguments) bool {
	return extension(args.Path) == "svg" || args.Path == "" && f.Images.BaseURL == ""
}

func (f *family) generateNeeds(args generateArguments) (tools.Needs, error) {
	if _, _, err := parseSize(args.Size); err != nil && args.Size != "auto" {
		return tools.Needs{}, err
	}
	switch err := checkEnding(args.Path, "svg", "png", "jpg", "jpeg", "webp"); {
	case err != nil:
		return tools.Needs{}, err
	case f.wantsDrawing(args) && f.Draw != nil:
		return needs(tools.Write, tools.Model), nil
	case f.wantsDrawing(args):
		return tools.Needs{}, tools.Errorf(tools.Unavailable, "there is no chat model to draw an SVG").
			WithHint("ask for a .png, or set base_url and name under [model] in config.toml")
	case f.Images.BaseURL == "":
		return tools.Needs{}, tools.Errorf(tools.Unavailable, "there is no image endpoint to make a .%s", extension(args.Path)).
			WithHint("ask for a .svg, or set base_url and name under [media.images] in config.toml")
	}
	return needs(tools.Write, tools.Net), nil
}

// draw has the chat model write an SVG, and tells it once what was wrong.
func (f *family) draw(ctx context.Context, args generateArguments) (generated, error) {
	width, height, err := parseSize(args.Size)
	if err != nil {
		width, height = 1024, 1024
	}
	instructions := fmt.Sprintf(`Draw what the user describes. Answer with one SVG document and nothing else. `+
		`Start with <svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"> and end with </svg>. `+
		`Use plain shapes, paths and text: no scripts, links or outside files.`, width, height)
	var fault error
	for range 2 {
		answer, err := f.Draw(ctx, instructions, args.Prompt)
		if err != nil {
			return generated{}, err
		}
		var drawing []byte
		if drawing, fault = findSVG(answer); fault == nil {
			info, _ := header.Read(bytes.NewReader(drawing), int64(len(drawing))) // an SVG has no header to break
			info.Kind, info.Format = header.Image, "svg"
			saved, err := f.save(args.Path, "images", drawing, info)
			return generated{described: saved}, err
		}
		instructions += " Your last answer was refused: " + fault.Error() + "."
	}
	return generated{}, tools.Errorf(tools.Failed, "the model drew no usable SVG in two tries: %v", fault).
		WithHint("ask for something simpler, or use a larger model or a higher max_tokens")
}

func findSVG(answer string) ([]byte, error) {
	// The words round a drawing may name its tags.
	answer = strings.NewReplacer("`<svg>`", "", "`</svg>`", "").Replace(afterThinking(answer))
	for i, part := range strings.Split(answer, "```") {
		if fenced := i%2 == 1; fenced && strings.Contains(part, "<svg") && strings.Contains(part, "</svg>") {
			answer = part
			break
		}
	}
	start, end := strings.Index(answer, "<svg"), strings.LastIndex(answer, "</svg>")
	if start < 0 || end < start {
		return nil, tools.Errorf(tools.Failed, "it has no whole <svg> element")
	}
	drawing := answer[start:end] + "</svg>\n"
	// Without its namespace, a browser shows the source and not the drawing.
	if root, _, _ := strings.Cut(drawing, ">"); !strings.Contains(root, "xmlns=") {
		drawing = `<svg xmlns="http://www.w3.org/2000/svg"` + drawing[len("<svg"):]
	}
	return []byte(drawing), markup.CheckSVG(drawing)
}

func (f *family) paint(ctx context.Context, args generateArguments) (result generated, err error) {
	images := f.server("images", f.Images)
	question := object{"model": images.Model, "prompt": args.Prompt, "size": "auto"}
	if width, height, err := parseSize(args.Size); err == nil {
		question["size"] = fmt.Sprintf("%dx%d", width, height)
	}
	wanted := strings.Replace(extension(args.Path), "jpg", "jpeg", 1)
	if wanted != "" && wanted != "png" { // PNG is the default, and not every server knows this field
		question["output_format"] = wanted
	}
	var answer struct {
		Data []struct {
			Image         []byte `json:"b64_json"`
			URL           string `json:"url"`
			RevisedPrompt string `json:"revised_prompt"`
		}
	}
	if err := images.ask(ctx, "images/generations", question, &answer); err != nil {
		return result, err
	}
	if len(answer.Data) == 0 {
		return result, images.lacks("image")
	}
	made := answer.Data[0]
	if len(made.Image) == 0 && made.URL != "" {
		if made.Image, err = f.fetchImage(ctx, made.URL, args.AllowPrivate); err != nil {
			return result, err
		}
	}
	info, ok := wholePicture(made.Image)
	if !ok {
		return result, images.lacks("whole image")
	}
	if wanted != "" && wanted != info.Format { // it is paid for, so it is kept
		args.Path, result.Note = "", "the server made a "+info.Format+", so it was not saved under the path that was asked for"
	}
	result.RevisedPrompt = made.RevisedPrompt
	result.described, err = f.save(args.Path, "images", made.Image, info)
	return result, err
}

// fetchImage gets an address that the server chose, so it is judged and is not sent the key.
func (f *family) fetchImage(ctx context.Context, address string, allowPrivate bool) ([]byte, error) {
	target, err := netguard.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the image's address: %w", err)
	}
	request := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}
	status, data, err := exchange(netguard.Guard{AllowPrivate: allowPrivate, Proxy: f.Proxy}.Client(), request.WithContext(ctx))
	if err == nil && status != http.StatusOK {
		err = tools.Errorf(tools.Failed, "HTTP %d", status).WithHint("try again")
	}
	if err != nil {
		return nil, fmt.Errorf("fetching the image from %s: %w", netguard.Redact(target), err)
	}
	return data, nil
}

// wholePicture accepts only pixels, since an SVG could hold a script.
func wholePicture(data []byte) (header.Info, bool) {
	info, err := header.Read(bytes.NewReader(data), int64(len(data)))
	return info, err == nil && info.Kind == header.Image && info.Format != "svg" && !info.Truncated
}
