package shell

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell/internal/allowlist"
)

type startArguments struct {
	Command string   `json:"command" min:"1" jsonschema:"the program alone; no shell reads it"`
	Args    []string `json:"args,omitempty" max:"1000"`
	Workdir string   `json:"workdir,omitempty"`
	Network bool     `json:"network,omitempty" jsonschema:"allow network access"`
}

type pollArguments struct {
	ID   string  `json:"process_id" alias:"id"`
	Wait float64 `json:"wait_seconds,omitempty" min:"0" max:"50" jsonschema:"wait this long for output or its end"`
}

type writeArguments struct {
	ID   string `json:"process_id" alias:"id"`
	Data string `json:"data,omitempty" jsonschema:"a newline is added if it has none"`
	EOF  bool   `json:"eof,omitempty" jsonschema:"then close its input"`
}

type killArguments struct {
	ID string `json:"process_id" alias:"id"`
}

type startResult struct {
	ID      string `json:"process_id"`
	Status  string `json:"status"`
	Sandbox string `json:"sandbox"`
	Note    string `json:"note,omitempty"`
}

type pollResult struct {
	ID              string `json:"process_id"`
	Status          string `json:"status,omitempty"`
	Stdout          string `json:"stdout"`
	Stderr          string `json:"stderr"`
	StdoutTruncated bool   `json:"stdout_truncated"`
	StderrTruncated bool   `json:"stderr_truncated"`
	ExitCode        *int   `json:"exit_code"`
	Alive           bool   `json:"alive"`
	Note            string `json:"note,omitempty"`
}

type writeResult struct {
	ID     string `json:"process_id"`
	Status string `json:"status"`
	Bytes  int    `json:"bytes_written"`
}

type listed struct {
	ID       string   `json:"process_id"`
	Command  string   `json:"command"`
	Args     []string `json:"args"`
	Network  bool     `json:"network"`
	Alive    bool     `json:"alive"`
	ExitCode *int     `json:"exit_code"`
	Uptime   int      `json:"uptime_secs"`
}

type listResult struct {
	Count     int      `json:"count"`
	Processes []listed `json:"processes"`
}

func (ps *Processes) tools(box *sandbox.Sandbox, allowed allowlist.List, workspace string) []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[startArguments]{
			Name: "process_start", Aliases: []tools.Alias{{Name: "rune@process-start"}},
			Description: "Start a program that keeps running, and return its process_id.",
			Risk:        []tools.Class{tools.Exec, tools.Net},
			Needs: func(args startArguments) (tools.Needs, error) {
				return toRun(args.Network), checkWords(append([]string{args.Command}, args.Args...)...)
			},
			Screen: func(_ tools.Principal, args startArguments) error { return allowed.Program(args.Command, args.Args) },
		}, func(ctx context.Context, args startArguments) (startResult, error) {
			return ps.start(ctx, box, workspace, args)
		}),
		tools.New(tools.Spec[pollArguments]{
			Name: "process_poll", Aliases: []tools.Alias{{Name: "rune@process-poll"}},
			Description: "Read a process's new output, and see whether it still runs.",
			Risk:        []tools.Class{tools.Read},
		}, ps.poll),
		tools.New(tools.Spec[writeArguments]{
			Name: "process_write", Aliases: []tools.Alias{{Name: "rune@process-write"}},
			Description: "Send a line to a process's standard input.",
			Risk:        []tools.Class{tools.Exec, tools.Net},
			Needs: func(args writeArguments) (tools.Needs, error) {
				p, _ := ps.find(args.ID)
				return toRun(p != nil && p.args.Network), checkInput("data", args.Data)
			},
			Screen: func(who tools.Principal, args writeArguments) error { return refusalOf(ps.reachToFeed(who, args.ID)) },
		}, ps.write),
		tools.New(tools.Spec[killArguments]{
			Name: "process_kill", Aliases: []tools.Alias{{Name: "rune@process-kill"}},
			Description: "End a process and all that it started.",
			Risk:        []tools.Class{tools.Exec, tools.Write},
			Needs: func(killArguments) (tools.Needs, error) {
				return tools.Needs{OneOf: []tools.Class{tools.Exec, tools.Write}}, nil
			},
			Screen: func(who tools.Principal, args killArguments) error { return refusalOf(ps.reach(who, args.ID)) },
		}, ps.kill),
		tools.New(tools.Spec[struct{}]{
			Name: "process_list", Aliases: []tools.Alias{{Name: "rune@process-list"}},
			Description: "List the processes that process_start has started.",
			Risk:        []tools.Class{tools.Read},
		}, ps.list),
	}
}

// refusalOf leaves an unknown id to the run, so that a stored call's check does not
// depend on what runs at that moment.
func refusalOf(_ *process, err error) error {
	if err != nil && tools.AsError(err).Code == tools.NotFound {
		return nil
	}
	return err
}

func (ps *Processes) start(ctx context.Context, box *sandbox.Sandbox, workspace string, args startArguments) (startResult, error) {
	maker, outcome := tools.Caller(ctx), startResult{Status: "started"}
	if ps.brief() {
		if !maker.Model && maker.Origin != tools.MCP {
			return outcome, tools.Errorf(tools.Unavailable, "with no daemon the process would end with this command, so it was not started").
				WithHint("start the daemon with `edgeclaw run`, or use shell to run a command to its end")
		}
		outcome.Note = "with no daemon it ends when this conversation does"
	}
	if err := checkProgram(ctx, box, workspace, args); err != nil {
		return outcome, err
	}
	life, p, err := ps.add(args, maker)
	if err != nil {
		return outcome, err
	}
	started := make(chan string, 1)
	go p.run(life, box, func(backend string) { started <- backend })
	select {
	case outcome.Sandbox = <-started:
	case <-ctx.Done(): // nobody would learn its id
		p.stop(nil)
		<-p.done
		ps.forget(p)
		return outcome, ctx.Err()
	case <-p.done:
		if len(started) == 0 {
			ps.forget(p)
			return outcome, p.failure
		}
		outcome.Sandbox = <-started
	}
	outcome.ID = p.id
	return outcome, nil
}

func (ps *Processes) poll(ctx context.Context, args pollArguments) (pollResult, error) {
	p, err := ps.reach(tools.Caller(ctx), args.ID)
	if err != nil {
		return pollResult{}, err
	}
	for patience := time.After(time.Duration(args.Wait * float64(time.Second))); ; {
		if news := p.news(); !news.Alive || news.Stdout+news.Stderr != "" {
			return news, nil
		}
		select {
		case <-p.printed:
		case <-p.done:
		case <-patience:
			return p.news(), nil
		case <-ctx.Done():
			return pollResult{}, ctx.Err()
		}
	}
}

// news looks for the end before it takes the output, so that none follows "alive": false.
func (p *process) news() pollResult {
	news := pollResult{ID: p.id, Alive: p.alive()}
	if !news.Alive {
		news.ExitCode = &p.exitCode
		if p.failure != nil && !errors.Is(p.failure, context.Canceled) {
			news.Note = p.failure.Error()
		}
	}
	news.Stdout, news.StdoutTruncated = p.stdout.take(!news.Alive)
	news.Stderr, news.StderrTruncated = p.stderr.take(!news.Alive)
	return news
}

func (ps *Processes) write(ctx context.Context, args writeArguments) (writeResult, error) {
	p, err := ps.reachToFeed(tools.Caller(ctx), args.ID)
	if err != nil {
		return writeResult{}, err
	}
	if args.Data != "" || !args.EOF {
		args.Data = strings.TrimSuffix(args.Data, "\n") + "\n"
		if err := p.stdin.write(ctx, []byte(args.Data)); err != nil {
			return writeResult{}, err
		}
	}
	if args.EOF {
		p.stdin.close()
	}
	return writeResult{ID: p.id, Status: "written", Bytes: len(args.Data)}, nil
}

func (ps *Processes) kill(ctx context.Context, args killArguments) (pollResult, error) {
	p, err := ps.reach(tools.Caller(ctx), args.ID)
	if err != nil {
		return pollResult{}, err
	}
	status := "killed"
	if !p.alive() {
		status = "exited"
	}
	p.stop(nil)
	<-p.done
	ps.forget(p)
	last := p.news()
	last.Status = status
	return last, nil
}

func (ps *Processes) list(ctx context.Context, _ struct{}) (listResult, error) {
	shown := []listed{}
	for _, p := range ps.snapshot() {
		if !ps.mayReach(tools.Caller(ctx), p) {
			continue
		}
		entry := listed{ID: p.id, Command: p.args.Command, Args: append([]string{}, p.args.Args...), Network: p.args.Network, Alive: p.alive()}
		until := time.Now()
		if !entry.Alive {
			entry.ExitCode, until = &p.exitCode, p.ended
		}
		entry.Uptime = int(until.Sub(p.started).Seconds())
		shown = append(shown, entry)
	}
	return listResult{Count: len(shown), Processes: shown}, nil
}
