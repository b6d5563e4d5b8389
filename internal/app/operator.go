package app

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/transfer"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Operator is this host's connection to other devices. It needs no state and no daemon.
type Operator struct {
	*remote.Conn
	// ChunkBytes and InFlight are for a [transfer.Target], and Cache for [transfer.Options].
	ChunkBytes, InFlight int
	Cache                string
}

// OpenOperator connects as the [fleet] table says. note may be nil.
func OpenOperator(ctx context.Context, settings *config.Config, note func(string)) (*Operator, error) {
	fleet, err := settings.Operator()
	if err != nil {
		return nil, err
	}
	err = cmp.Or(settings.CheckCount("fleet.chunk_bytes", fleet.ChunkBytes, transfer.MinChunkBytes, transfer.MaxChunkBytes),
		settings.CheckCount("fleet.in_flight", fleet.InFlight, 1, transfer.MaxInFlight))
	if err != nil {
		return nil, err
	}
	options := remote.Options{Timeout: fleet.Timeout, Note: note, Login: mqtt.Login{
		Broker: fleet.Broker, Username: fleet.Username, Password: fleet.Password,
		CAFile: fleet.CAFile, CertFile: fleet.CertFile, KeyFile: fleet.KeyFile,
	}}
	if fleet.SigningKey != "" {
		if options.Key, err = signature.Load(fleet.SigningKey); err != nil {
			return nil, settings.Faultf("fleet.signing_key", "correct signing_key under [fleet], or make a key: see `edgeclaw keys --help`",
				"the signing key cannot be used: %v", err)
		}
	}
	conn, err := remote.Open(ctx, options)
	if err != nil && tools.AsError(err).Code == tools.InvalidArgs {
		return nil, settings.Blame("fleet", err)
	}
	if err != nil {
		return nil, err
	}
	return &Operator{Conn: conn, ChunkBytes: fleet.ChunkBytes, InFlight: fleet.InFlight, Cache: filepath.Join(string(settings.Home), "sent")}, nil
}
