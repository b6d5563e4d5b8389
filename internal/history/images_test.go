package history

import (
	"reflect"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
)

func FuzzUnpack(f *testing.F) {
	image := boards.Image{Segments: []boards.Segment{{Address: 0, Data: []byte("a")}, {Address: 0x08000000, Data: make([]byte, 300)}}}
	if got := unpack(pack(image)); !reflect.DeepEqual(got, image) {
		f.Errorf("got %v", got)
	}
	f.Add(pack(image))
	f.Fuzz(func(t *testing.T, damaged []byte) {
		if size := unpack(damaged).Size(); size > 4*boards.MaxImageFile {
			t.Errorf("%d bytes unpack to %d", len(damaged), size)
		}
	})
}
