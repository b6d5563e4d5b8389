package mqtt

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// recording is a connection that can only be read.
type recording struct {
	net.Conn
	from io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.from.Read(p) }

func publishing(topic string, payload []byte) *packets.PublishPacket {
	return &packets.PublishPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Publish}, TopicName: topic, Payload: payload}
}

func onTheWire(t testing.TB, packet packets.ControlPacket) []byte {
	var stream bytes.Buffer
	must(t, packet.Write(&stream))
	return stream.Bytes()
}

func TestOnlyOversizedMessagesChangeAndTheyCanStillBeAcknowledged(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		request, payload := randomRequest(random)
		sent := publishing(randomText(random, "ab/ é", 300), payload)
		if sent.Qos, sent.Retain = byte(random.IntN(3)), random.IntN(2) == 0; sent.Qos > 0 {
			sent.MessageID = uint16(1 + random.IntN(65535))
		}
		largest := len(payload) + []int{-1, 0, 1, -len(payload)}[random.IntN(4)]
		want := inbound{topic: sent.TopicName, payload: payload, retained: sent.Retain}
		if len(payload) > largest {
			want.payload, want.oversized, want.id = nil, len(payload), request.ID
		}
		behind := onTheWire(t, packets.NewControlPacket(packets.Pingresp))
		var source io.Reader = bytes.NewReader(append(onTheWire(t, sent), behind...))
		if random.IntN(2) == 0 {
			source = iotest.OneByteReader(source)
		}

		stream := limit(recording{from: source}, largest)
		packet, err := packets.ReadPacket(iotest.HalfReader(stream))
		must(t, err)
		got := packet.(*packets.PublishPacket)
		if message := newInbound(got.TopicName, got.Payload, got.Retain); !reflect.DeepEqual(message, want) || got.Details() != sent.Details() {
			t.Fatalf("got %+v %+v, want %+v %+v", got.Details(), message, sent.Details(), want)
		}
		if rest, err := io.ReadAll(stream); err != nil || !bytes.Equal(rest, behind) {
			t.Fatalf("the packet behind became %x, %v", rest, err)
		}
	}
}

func malformedStreams() map[string]string {
	return map[string]string{
		"endless length":          "\x30\xff\xff\xff\xff\x01",
		"huge acknowledgement":    "\x90\xff\xff\xff\x7f",
		"topic beyond the packet": "\x30\x03\x00\x09a",
		"no room for a packet id": "\x32\x03\x00\x01a",
	}
}

func TestWhatIsNotMQTTIsRefusedBeforeAnyOfItIsPassedOn(t *testing.T) {
	for name, stream := range malformedStreams() {
		if passed, err := io.ReadAll(limit(recording{from: strings.NewReader(stream)}, 100)); len(passed) > 0 || !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %x, %v", name, passed, err)
		}
	}
}

func FuzzLimit(f *testing.F) {
	f.Add(onTheWire(f, publishing(cmdTopic, []byte(`{"id":"a1","tool":"echo"}`))), uint8(10))
	f.Add(onTheWire(f, publishing(standIn, []byte("\x00\x00\x00\x09# "+cmdTopic))), uint8(100))
	for _, stream := range malformedStreams() {
		f.Add([]byte(stream), uint8(1))
	}
	f.Fuzz(func(t *testing.T, input []byte, largest uint8) {
		stream := limit(recording{from: bytes.NewReader(input)}, int(largest))
		for {
			packet, err := packets.ReadPacketWithLimit(stream, 2*maxOtherPacket)
			if errors.Is(err, packets.ErrPacketTooLarge) {
				t.Fatal("a huge packet got through")
			}
			if err != nil {
				return
			}
			if got, ok := packet.(*packets.PublishPacket); ok {
				message := newInbound(got.TopicName, got.Payload, got.Retain)
				if len(message.payload) > int(largest) || names.CheckID(topicLevel(message.id)) != nil {
					t.Fatalf("%+v got through", message)
				}
			}
		}
	})
}

func BenchmarkSkippingAHugeMessage(b *testing.B) {
	stream := onTheWire(b, publishing(cmdTopic, append([]byte(`{"prompt":"`), bytes.Repeat([]byte("A"), 50<<20)...)))
	b.SetBytes(int64(len(stream)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := packets.ReadPacket(limit(recording{from: bytes.NewReader(stream)}, defaultMaxMessage))
		must(b, err)
	}
}
