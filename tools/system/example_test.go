package system_test

import (
	"context"
	"fmt"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/system"
)

func Example() {
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(system.New(system.Options{Now: func() time.Time { return time.Unix(90, 0) }})...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "system_time"})
	fmt.Println(string(reply.Result))
	// Output: {"iso8601":"1970-01-01T00:01:30Z","unix_epoch":90,"unix_epoch_ms":90000,"date":"1970-01-01","time":"00:01:30","weekday":"Thursday","timezone":"UTC","clock_trusted":false,"note":"the clock has not been set since the host started, so this time is wrong"}
}
