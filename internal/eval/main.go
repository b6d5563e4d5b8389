// Eval puts hardware tasks to a model, on simulated boards, and judges each by the
// state that it leaves. docs/eval.md says how to run it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// endpoint is the model under test, and how it is driven.
type endpoint struct {
	provider, url, name, keyVariable, planner string
	rounds, maxTokens                         int
	temperature                               float64
	timeout                                   time.Duration
}

func main() {
	var model endpoint
	flag.StringVar(&model.url, "url", "", "the server's base URL, such as http://127.0.0.1:11434/v1")
	flag.StringVar(&model.name, "name", "default", "the server's name for the model")
	flag.StringVar(&model.provider, "provider", "openai", "openai or anthropic")
	flag.StringVar(&model.keyVariable, "key-env", "", "the environment variable that holds the key")
	flag.StringVar(&model.planner, "planner", "auto", "auto, native or json")
	flag.IntVar(&model.rounds, "rounds", 6, "the most rounds of calls in a task")
	flag.IntVar(&model.maxTokens, "max-tokens", 1024, "the most tokens in one response")
	flag.Float64Var(&model.temperature, "temperature", 0, "the model's temperature; below 0 leaves it to the server")
	flag.DurationVar(&model.timeout, "timeout", 5*time.Minute, "the longest that a task may take")
	only := flag.String("only", "", "a regular expression for the names of the tasks to run")
	verbose := flag.Bool("v", false, "show each task's calls and answer")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	chosen, err := choose(*only)
	if model.url == "" {
		err = errors.New("say where the model is: make eval URL=http://127.0.0.1:11434/v1 MODEL=qwen3:4b")
	}
	if err == nil {
		err = evaluate(ctx, os.Stdout, model, chosen, *verbose)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func choose(only string) ([]task, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	chosen := slices.DeleteFunc(tasks(), func(t task) bool { return !pattern.MatchString(t.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only %q matches no task", only)
	}
	return chosen, nil
}

// evaluate fails only when a task could not be tried. A low score is a result.
func evaluate(ctx context.Context, out io.Writer, model endpoint, chosen []task, verbose bool) error {
	const row = "%-16s %6v %8v %7v %7v  %s\n"
	fmt.Fprintf(out, row, "task", "rounds", "input", "output", "seconds", "result")
	var passed, rounds, input, output int
	for _, t := range chosen {
		got, err := attempt(ctx, model, t)
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		verdict := "ok"
		if got.fault != nil {
			verdict = "FAILED: " + got.fault.Error()
		} else {
			passed++
		}
		rounds, input, output = rounds+got.Rounds, input+got.Usage.Input, output+got.Usage.Output
		fmt.Fprintf(out, row, t.name, got.Rounds, got.Usage.Input, got.Usage.Output, int(got.took.Seconds()), verdict)
		if verbose {
			for _, call := range got.Calls {
				fmt.Fprintf(out, "    %q %.200q: ok=%v\n", call.Tool, call.Args, call.Success)
			}
			fmt.Fprintf(out, "    %.300q\n", got.Text)
		}
	}
	n := len(chosen)
	_, err := fmt.Fprintf(out, "\n%d of %d passed (%d%%). A task took %.1f rounds, %d tokens of input and %d of output on average.\n",
		passed, n, 100*passed/n, float64(rounds)/float64(n), input/n, output/n)
	return err
}
