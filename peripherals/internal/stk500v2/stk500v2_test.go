package stk500v2

import (
	"bytes"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
)

// The pipeline and the simulated Mega both rest on these facts.
func TestSweepTheRealBootloaderErasesByCountAndStopsShort(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	const page, limit, programArea = 256, 0x3c000, 0x3e000
	old := bytes.Repeat([]byte{0x55}, programArea)
	mega := avr.Start(t, avr.Mega(), old...)
	port, err := line.Open(t.Context(), mega.Port, 115200)
	testenv.Must(t, err)
	wire := line.New(port, mega.Port)
	defer wire.Close()
	time.Sleep(200 * time.Millisecond) // for the reset
	b, _, err := Connect(t.Context(), wire, testenv.Patience)
	testenv.Must(t, err)

	// Every one of these short writes is to address 0.
	for range programArea / page {
		testenv.Must(t, b.loadAddress(t.Context(), 0))
		_, err := b.exchange(t.Context(), 0, cmdProgramFlash, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff)
		testenv.Must(t, err)
	}
	flash := mega.Flash()
	if erased := bytes.Count(flash[page:limit], []byte{0xff}); erased != limit-page || !bytes.Equal(flash[limit:programArea], old[limit:]) {
		t.Errorf("%d bytes are erased below 0x%x, and above it the flash starts % x", erased, limit, flash[limit:][:4])
	}

	// With the counter rewound, a third write erases the third page, wherever it goes.
	b.nextErase = limit
	for _, address := range []uint32{0, page, 2 * page, 0, page} {
		testenv.Must(t, b.Write(t.Context(), address, old[:page]))
	}
	testenv.Must(t, b.loadAddress(t.Context(), words(0x20000)))
	_, err = b.exchange(t.Context(), 0, cmdProgramFlash, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 2)
	testenv.Must(t, err)
	if flash := mega.Flash(); flash[page] != 0x55 || flash[2*page] != 0xff || flash[0x20001] != 2 {
		t.Error("chip erase did not rewind the counter")
	}
}
