package arduino

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/avr109"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stk500v1"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stk500v2"
	"github.com/edgeclaw/edgeclaw/tools"
)

// recording is a port that plays back what a board once said, and then goes away.
type recording struct {
	line.Port
	io.Reader
}

func (r recording) Read(data []byte) (int, error) { return r.Reader.Read(data) }
func (recording) Write(data []byte) (int, error)  { return len(data), nil }
func (recording) Close() error                    { return nil }

func FuzzWhateverABootloaderSaysIsAtWorstAFailedLink(f *testing.F) {
	f.Add([]byte("\x14\x10\x14\x04\x10\x14\x04\x10\x14\x10\x14\x1e\x95\x0f\x10\x14\x10\x14abcd\x10\x14\x10\x14\x10"))
	f.Add([]byte("\x1b\x01\x00\x02\x0e\x01\x00\x17\x1b\x02\x00\x03\x0e\x03\x00\x02\x15"))
	f.Add([]byte("CATERIN10\x87\x95\x1eY\x00\x80\r\rabcd\r\r"))
	f.Fuzz(func(t *testing.T, answers []byte) {
		synctest.Test(t, func(t *testing.T) {
			for _, connect := range []func(context.Context, *line.Line) (bootloader, error){
				func(ctx context.Context, wire *line.Line) (bootloader, error) {
					session, _, err := stk500v1.Connect(ctx, wire, syncPatience)
					return session, err
				},
				func(ctx context.Context, wire *line.Line) (bootloader, error) {
					session, _, err := stk500v2.Connect(ctx, wire, syncPatience)
					return session, err
				},
				func(ctx context.Context, wire *line.Line) (bootloader, error) { return avr109.Connect(ctx, wire) },
			} {
				wire := line.New(recording{Reader: bytes.NewReader(answers)}, "port")
				session, err := connect(t.Context(), wire)
				if err == nil {
					err = session.Read(t.Context(), boards.Flash, 1, make([]byte, 3))
				}
				if err == nil {
					err = session.Write(t.Context(), 0, make([]byte, 128))
				}
				if wire.Close(); err != nil && tools.AsError(err).Code != peripherals.LinkFailed {
					t.Errorf("got %v", err)
				}
			}
		})
	})
}
