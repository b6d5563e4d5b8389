package app

import (
	"cmp"
	"context"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/media"
)

func (a *App) mediaPart() (part, error) { return a.family(a.mediaTools) }

func (a *App) mediaTools(c *config.Config) ([]*tools.Tool, error) {
	settings, err := c.ResolveMedia()
	if err != nil {
		return nil, err
	}
	endpoint := func(table string, e config.MediaEndpoint) media.Endpoint {
		return media.Endpoint{BaseURL: e.BaseURL, Model: e.Name, APIKey: func() (string, error) {
			return c.Secret("media."+table+".api_key_env", e.APIKeyEnv)
		}}
	}
	options := media.Options{
		Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: a.config.Sandbox.Backend, Proxy: a.proxyFor("tool.media"),
		Keep: settings.Keep, Display: settings.Display, Camera: settings.Camera, Voice: settings.Voice,
		Piper:   media.Program{Path: settings.Piper, Model: settings.PiperModel},
		Whisper: media.Program{Path: settings.Whisper, Model: settings.WhisperModel},
		Speech:  endpoint("speech", settings.Speech), Transcription: endpoint("transcription", settings.Transcription),
		Vision: endpoint("vision", settings.Vision), Images: endpoint("images", settings.Images),
	}
	model, err := a.newModel(c, "model", c.Model)
	if err != nil {
		return nil, err
	}
	if model != nil {
		options.Draw = func(ctx context.Context, instructions, prompt string) (string, error) {
			const maxTokens = 4096 // a small model can draw for ever
			request := agent.Request{System: instructions, Messages: []agent.Message{{Role: agent.RoleUser, Text: prompt}}, MaxTokens: cmp.Or(c.Model.MaxTokens, maxTokens)}
			response, err := model.Complete(ctx, request)
			return response.Text, err
		}
	}
	return media.New(options), nil
}
