package host

import (
	"context"
	"encoding/hex"
	"fmt"

	"periph.io/x/conn/v3/physic"
	"periph.io/x/conn/v3/spi"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

type spiArgs struct {
	Bus        int    `json:"bus,omitempty" min:"0" max:"32767"`
	ChipSelect int    `json:"chip_select,omitempty" min:"0" max:"255" alias:"cs"`
	Write      string `json:"write,omitempty" max:"32768" jsonschema:"hex bytes; as many come back"`
	Read       int    `json:"read,omitempty" min:"0" max:"4096" jsonschema:"how many zeros to send after them"`
	Mode       int    `json:"mode,omitempty" min:"0" max:"3"`
	SpeedHz    int    `json:"speed_hz,omitempty" default:"1000000" min:"1000" max:"125000000"`
}

func (a spiArgs) parse() ([]byte, error) {
	data, err := parseBytes(a.Write)
	switch size := len(data) + a.Read; {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, nothingToTransfer()
	case size > maxTransfer:
		return nil, tooLong(size)
	}
	return append(data, make([]byte, a.Read)...), nil
}

func (m *Machine) spiTool() *tools.Tool {
	// SPI cannot read without sending.
	actuate := []tools.Class{tools.Actuate}
	return tools.New(tools.Spec[spiArgs]{
		Name: "spi_transfer", Description: "Exchange bytes with a device on the host's SPI bus.", Risk: actuate, Available: m.available, Adapt: adaptBytes,
		Needs: func(args spiArgs) (tools.Needs, error) {
			_, err := args.parse()
			return tools.Needs{All: actuate}, err
		},
	}, m.transferSPI)
}

func (m *Machine) transferSPI(ctx context.Context, args spiArgs) (result transferResult, err error) {
	data, err := args.parse()
	if err != nil {
		return result, err
	}
	kind := bus{
		name: "SPI", pattern: "dev/spidev*", group: "spi",
		enable: "on a Raspberry Pi, run `sudo raspi-config nonint do_spi 0`; elsewhere, enable its spidev overlay",
	}
	device := fmt.Sprintf("dev/spidev%d.%d", args.Bus, args.ChipSelect)
	if err := m.check(kind, device); err != nil {
		return result, err
	}
	select {
	case m.spiTurn <- struct{}{}:
		defer func() { <-m.spiTurn }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	answer, err := m.exchange(args, data)
	if err != nil {
		return result, tools.Errorf(peripherals.LinkFailed, "the transfer on /%s failed: %v", device, err).
			WithHint("the controller may lack this mode or speed; `dmesg` may say more")
	}
	return transferResult{Bus: args.Bus, Wrote: len(data), Hex: hex.EncodeToString(answer)}, nil
}

func (m *Machine) exchange(args spiArgs, data []byte) ([]byte, error) {
	port, err := m.openSPI(args.Bus, args.ChipSelect)
	if err != nil {
		return nil, err
	}
	defer port.Close()
	conn, err := port.Connect(physic.Frequency(args.SpeedHz)*physic.Hertz, spi.Mode(args.Mode), 8)
	if err != nil {
		return nil, err
	}
	answer := make([]byte, len(data))
	return answer, conn.Tx(data, answer)
}
