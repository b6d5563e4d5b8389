package peripherals

import (
	"context"
	"crypto/sha256"
	"fmt"
)

// pinFlash ties a call that a person is about to be asked about to its board, and
// to the file as it is now. The other sources are in the arguments already.
func (s *Set) pinFlash(ctx context.Context, args flashArgs) (map[string]any, error) {
	m, _, err := s.findProgrammable(args.Board)
	if err != nil {
		return nil, err
	}
	pins := map[string]any{"board": m.Name()}
	if args.Path == "" && !args.Resident {
		return pins, nil
	}
	file, _, err := s.fetch(ctx, m, args)
	pins["sha256"] = fmt.Sprintf("%x", sha256.Sum256(file))
	return pins, err
}

// pinRollback names the version, since "the one before" changes with each flash.
func (s *Set) pinRollback(_ context.Context, args rollbackArgs) (map[string]any, error) {
	m, _, err := s.findProgrammable(args.Board)
	if err != nil {
		return nil, err
	}
	if args.Undo != 0 {
		return map[string]any{"board": m.Name()}, nil
	}
	records, err := s.history.Records(m.Name())
	if err != nil {
		return nil, err
	}
	wanted, err := args.choose(m, records)
	return map[string]any{"board": m.Name(), "version": wanted.Version, "image": wanted.Image}, err
}
