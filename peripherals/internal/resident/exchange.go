package resident

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// A request must fit an Arduino's receive buffer, since it may lie there until
	// the sketch's next turn. So ids are short, and arguments go as a list.
	idCount = 36 * 36 * 36
	// patience is how long a sketch may take to come round to a request.
	patience = 2 * time.Second
	tries    = 2
	// ATmegaBOOT takes the "d" of "id" for the start of a page to write, unless five
	// unknown bytes have sent it on to the program. Optiboot leaves at the first tab.
	bootloaderGuard = "\t\t\t\t\t"

	version   = "edgeclaw 1"
	garbled   = "bad request"
	addOurs   = "add `#include <Edgeclaw.h>` to the sketch and `Edgeclaw.poll();` to its loop(), or replace it with `edgeclaw peripheral flash --resident`"
	checkWire = "check the cable, and that baud in config.toml is the sketch's"
)

var errSilent = errors.New("no reply in time")

// await waits until holds is true of the program.
func (c *Client) await(ctx context.Context, limit time.Duration, holds func(program) bool) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	var closed <-chan struct{}
	c.locked(func() { closed = c.closed })
	var cause error
	for !holds(c.known()) {
		if cause != nil {
			return cause
		}
		select {
		case <-c.news:
		case <-timer.C:
			cause = errSilent
		case <-closed:
			cause = tools.Errorf(peripherals.LinkFailed, "the board's port went away").WithHint("check the cable and the board's power")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *Client) nextID() string {
	c.sent++
	return idMark + strconv.FormatInt(int64(c.sent%idCount), 36)
}

// post sends one request. args is JSON, or empty.
func (c *Client) post(ctx context.Context, padding, id, command, args string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.locked(func() {
		c.program.awaited, c.program.reply = id, nil
		c.program.owed++
	})
	if args != "" {
		args = `,"args":` + args
	}
	return c.send(fmt.Appendf(nil, `{%s"id":"%s","cmd":"%s"%s}`+"\n", padding, id, command, args))
}

// meet finds out what the program speaks, unless that is known.
func (c *Client) meet(ctx context.Context) (dialect, error) {
	_ = c.await(ctx, time.Until(c.known().quiet), func(p program) bool { return p.quiet.IsZero() }) // what follows meets any failure again
	err := c.await(ctx, time.Until(c.known().booted), func(p program) bool { return p.dialect != unknown })
	id := c.nextID()
	for try := 0; try < tries && errors.Is(err, errSilent); try++ {
		if err = c.post(ctx, bootloaderGuard, id, "version", ""); err == nil {
			err = c.await(ctx, patience, func(p program) bool { return p.dialect != unknown || p.reply != nil && p.reply.Error != garbled })
		}
	}
	if errors.Is(err, errSilent) {
		c.fallSilent()
		return unknown, tools.Errorf(peripherals.NoAnswer, "the board's program does not answer requests").WithHint("%s", addOurs)
	}
	switch p := c.known(); {
	case err != nil || p.dialect != unknown:
		return p.dialect, err
	case p.reply.Result == version:
		c.locked(func() { c.program.dialect = ours })
		return ours, nil
	}
	return zeroClaw, c.meetZeroClaw(ctx)
}

// fallSilent follows requests that a bootloader may have had, after a reset that we
// did not see. Steady polling would otherwise keep it from ever starting the program.
func (c *Client) fallSilent() {
	c.locked(func() { c.program.quiet = time.Now().Add(c.lingers) })
}

func (c *Client) meetZeroClaw(ctx context.Context) error {
	result, err := c.ask(ctx, "capabilities", "")
	if err != nil {
		return err
	}
	var listed struct{ GPIO []int }
	if json.Unmarshal([]byte(result), &listed) != nil {
		return nonsense(result)
	}
	c.locked(func() { c.program.dialect, c.program.gpio, c.program.outputs = zeroClaw, listed.GPIO, map[int]bool{} })
	return nil
}

// ask returns a request's result. It asks again if the request or the reply is lost.
func (c *Client) ask(ctx context.Context, command, args string) (string, error) {
	id := c.nextID() // for every try, since a slow sketch may yet answer the first
	for range tries {
		err := c.post(ctx, "", id, command, args)
		if err == nil {
			err = c.await(ctx, patience, func(p program) bool { return p.reply != nil })
		}
		switch r := c.known().reply; {
		case errors.Is(err, errSilent):
		case err != nil:
			return "", err
		case r.OK:
			return r.Result, nil
		case r.Error != garbled:
			return "", explainRefusal(command, r.Error)
		}
	}
	c.fallSilent()
	return "", tools.Errorf(peripherals.NoAnswer, "the board's program has stopped answering").
		WithHint("its loop() is stuck, or takes over %v outside delay(); hardware_reset restarts it", tries*patience)
}

// askOurs is ask for what only our firmware has. lack is the code for any other.
func (c *Client) askOurs(ctx context.Context, lack tools.Code, command string, args ...uint32) (string, error) {
	speaks, err := c.meet(ctx)
	if err != nil {
		return "", err
	}
	if speaks != ours {
		return "", tools.Errorf(lack, "the board runs ZeroClaw's firmware, which has only digital pins").
			WithHint("replace it with `edgeclaw peripheral flash --resident`")
	}
	return c.ask(ctx, command, strings.ReplaceAll(fmt.Sprint(args), " ", ","))
}

func explainRefusal(command, why string) error {
	switch why {
	case "no free timer":
		return tools.Errorf(tools.Busy, "all of the board's timers are in use, so the pin was left as it was").
			WithHint("wait for a timed output to end, or end one with gpio_write")
	case "ADC in use":
		return tools.Errorf(tools.Busy, "the sketch keeps the analog converter to itself").
			WithHint("read the sketch's own variable with hardware_memory_read")
	}
	return tools.Errorf(tools.InvalidArgs, "the board refused %s: %s", command, names.Quote(why)).
		WithHint("check the arguments against hardware_capabilities and hardware_memory_map, and that board in config.toml is right")
}

func nonsense(result string) error {
	return tools.Errorf(peripherals.LinkFailed, "the board's reply makes no sense: %s", names.Quote(result)).WithHint("%s", checkWire)
}
