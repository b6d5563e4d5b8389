package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The defaults and limits of a [Target].
const (
	DefaultChunkBytes = 16 << 10
	MinChunkBytes     = 256
	// MaxChunkBytes keeps a signed chunk, in base64, below NATS's 1 MiB.
	MaxChunkBytes   = 512 << 10
	DefaultInFlight = 4
	MaxInFlight     = 16
)

const (
	// maxOffer is the largest patch that goes with the first call, on the chance that
	// the device has the image.
	maxOffer = 200
	// maxSetbacks is how many rounds in a row may bring the device no nearer.
	maxSetbacks = 4
	firstPause  = 250 * time.Millisecond
	// maxBases bounds the patches that one device can make the sender work out.
	maxBases = 8
)

// Call runs one tool on the device, and is called from several goroutines at
// once. The request has no id. Any request may safely be sent twice.
type Call func(context.Context, tools.Request) tools.Reply

// Target is the board that the firmware is meant for, and how to pace the link.
type Target struct {
	// Board and Address are as in hardware_flash.
	Board   string
	Address *tools.Address
	// ChunkBytes is the most compressed bytes in one call, and InFlight the most
	// calls that wait for an answer. Zero is the default.
	ChunkBytes, InFlight int
}

// Sent is a finished transfer.
type Sent struct {
	// Args take the place of both data and sha256 in hardware_flash or hardware_test.
	Args map[string]any
	// Image is the hash by which the board's history will name the program.
	Image string
	// Bytes counts the compressed bytes that were sent, and Calls the exchanges.
	// Both are also given with an error.
	Bytes, Calls int
}

// sending is one firmware on its way to one device.
type sending struct {
	*Firmware
	target Target
	call   Call
	own    [][]byte

	counting sync.Mutex
	sent     Sent
}

// Send gives the device whatever it lacks of the firmware, and reports the stage
// "send" to [tools.Report]. It touches no board. A file that does not suit the
// board fails as its flash would. After any other failure, Send again resumes.
func (f *Firmware) Send(ctx context.Context, call Call, target Target) (Sent, error) {
	target.ChunkBytes, target.InFlight = cmp.Or(target.ChunkBytes, DefaultChunkBytes), cmp.Or(target.InFlight, DefaultInFlight)
	switch {
	case target.ChunkBytes < MinChunkBytes || target.ChunkBytes > MaxChunkBytes:
		return Sent{}, tools.Errorf(tools.InvalidArgs, "chunk_bytes is %d", target.ChunkBytes).WithHint("use %d to %d", MinChunkBytes, MaxChunkBytes)
	case target.InFlight < 1 || target.InFlight > MaxInFlight:
		return Sent{}, tools.Errorf(tools.InvalidArgs, "in_flight is %d", target.InFlight).WithHint("use 1 to %d", MaxInFlight)
	}
	s := &sending{Firmware: f, target: target, call: call, own: f.likenesses(target.Address)}
	state, err := s.run(ctx)
	if err != nil {
		return s.sent, err
	}
	f.remember(s.own)
	s.sent.Args, s.sent.Image = map[string]any{"staged": f.hash}, state.Image
	return s.sent, nil
}

// run asks what is missing and sends it, until the device has it all. One round is
// enough, unless the device restarts or loses something.
func (s *sending) run(ctx context.Context) (stageResult, error) {
	likest := s.stream(shortHash(s.own[0]), s.own)
	question := stageArgs{Base: likest.base}
	offer := question
	if len(likest.data) <= maxOffer {
		offer = likest.chunk(span{0, len(likest.data)})
	}
	state, err := s.exchange(ctx, offer)
	if err != nil {
		return state, err
	}
	least := map[string]int{} // that the device has lacked, by stream
	for setbacks := 0; !state.Staged; setbacks++ {
		if err == nil {
			chosen, missing := s.cheapest(state)
			if before, begun := least[chosen.id]; !begun || total(missing) < before {
				setbacks, least[chosen.id] = 0, total(missing)
			}
			if state, err = s.sendChunks(ctx, chosen, missing); state.Staged {
				break
			}
		}
		// A stream with a wrong hash has been dropped, and may arrive well the next time.
		if err != nil && !mayPass(err) && tools.AsError(err).Code != wrongHash || setbacks == maxSetbacks {
			return state, cmp.Or[error](err, tools.Errorf(tools.Failed, "the device does not keep the chunks that it is sent").
				WithHint("`edgeclaw doctor` there checks its disk"))
		}
		if mayPass(err) {
			_ = clock.Sleep(ctx, firstPause<<setbacks) // the exchange looks at ctx
		}
		state, err = s.exchange(ctx, question)
	}
	return state, nil
}

// mayPass knows what a device answers while it restarts or is overloaded.
func mayPass(err error) bool {
	return err != nil && slices.Contains([]tools.Code{tools.Unavailable, tools.Busy, tools.Interrupted}, tools.AsError(err).Code)
}

// cheapest picks the stream of which the device lacks least.
func (s *sending) cheapest(state stageResult) (best *stream, missing []span) {
	for _, base := range append([]string{""}, state.Bases[:min(len(state.Bases), maxBases)]...) {
		candidate := s.stream(base, s.own)
		if candidate == nil {
			continue
		}
		gaps, begun := state.Missing[candidate.id]
		if !begun || !areGaps(gaps, len(candidate.data)) {
			gaps = []span{{0, len(candidate.data)}}
		}
		if best == nil || total(gaps) < total(missing) {
			best, missing = candidate, gaps
		}
	}
	return best, missing
}

// areGaps does not take the device's word that they are in order and in the stream.
func areGaps(gaps []span, size int) bool {
	reached := 0
	for _, gap := range gaps {
		if gap[0] < reached || gap[1] <= gap[0] || gap[1] > size {
			return false
		}
		reached = gap[1]
	}
	return true
}

func (t *stream) chunk(part span) stageArgs {
	return stageArgs{Base: t.base, Stream: t.id, Size: len(t.data), Offset: part[0], Data: t.data[part[0]:part[1]]}
}

// sendChunks stops at the first failure, or once the device says that it has the file.
func (s *sending) sendChunks(ctx context.Context, chosen *stream, missing []span) (state stageResult, failure error) {
	var chunks []span
	for _, gap := range missing {
		for from := gap[0]; from < gap[1]; from += s.target.ChunkBytes {
			chunks = append(chunks, span{from, min(from+s.target.ChunkBytes, gap[1])})
		}
	}
	if chunks == nil { // all have arrived, and an empty one has the device make the file
		chunks = []span{{}}
	}
	progress := tools.Progress{Stage: "send", Done: len(chosen.data) - total(missing), Total: len(chosen.data)}
	tools.Report(ctx, progress)
	var mu sync.Mutex
	var senders sync.WaitGroup
	for range min(s.target.InFlight, len(chunks)) {
		senders.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for len(chunks) > 0 && failure == nil && !state.Staged {
				part := chunks[0]
				chunks = chunks[1:]
				mu.Unlock()
				answer, err := s.exchange(ctx, chosen.chunk(part))
				mu.Lock()
				if failure = cmp.Or(failure, err); err != nil {
					return
				}
				if answer.Staged {
					state = answer
				}
				progress.Done += part[1] - part[0]
				tools.Report(ctx, progress)
			}
		})
	}
	senders.Wait()
	return state, failure
}

func (s *sending) exchange(ctx context.Context, args stageArgs) (result stageResult, err error) {
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	args.SHA256, args.Board, args.Address = s.hash, s.target.Board, s.target.Address
	encoded, err := jsontext.Encode(args)
	if err != nil {
		return result, err
	}
	s.counting.Lock()
	s.sent.Bytes, s.sent.Calls = s.sent.Bytes+len(args.Data), s.sent.Calls+1
	s.counting.Unlock()
	switch reply := s.call(ctx, tools.Request{Tool: Tool, Args: encoded}); {
	case !reply.OK && reply.Error != nil:
		return result, explain(reply.Error, len(args.Data))
	case !reply.OK, json.Unmarshal(reply.Result, &result) != nil, result.Staged && !isHex(result.Image, 64):
		return stageResult{}, tools.Errorf(tools.Failed, "the device's answer to %s makes no sense", Tool).WithHint("check that it runs edgeclaw, of the same release")
	}
	return result, nil
}

func explain(failure *tools.Error, chunk int) error {
	switch failure.Code {
	case tools.TooLarge:
		return failure.WithHint("a chunk of %d bytes is a third larger in base64: lower chunk_bytes under [fleet] here, or raise max_message_bytes under [mqtt] on the device", chunk)
	case tools.UnknownTool:
		return failure.WithHint("upgrade edgeclaw on the device")
	}
	return failure
}
