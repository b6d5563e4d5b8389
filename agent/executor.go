package agent

import (
	"context"
	"sync"
)

// maxParallelReads suits a host with few cores and little memory.
const maxParallelReads = 4

// orderedExecutor runs neighbouring reads side by side. Any other command waits for
// all before it, and all after it wait for it.
type orderedExecutor struct{}

func (orderedExecutor) Execute(ctx context.Context, commands []Command, gate *Gate) []Record {
	records := make([]Record, len(commands))
	slots := make(chan struct{}, maxParallelReads)
	var reads sync.WaitGroup
	for i, command := range commands {
		// Asked only now, since an earlier effect can change what a call would be.
		if len(commands) == 1 || !gate.OnlyReads(command) {
			reads.Wait()
			records[i] = gate.Call(ctx, command)
			continue
		}
		slots <- struct{}{}
		reads.Go(func() {
			records[i] = gate.Call(ctx, command)
			<-slots
		})
	}
	reads.Wait()
	return records
}
