package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// Prefix starts the name of every plug-in's tool.
const Prefix = "plugin_"

// The runtimes.
const (
	runProcess   = "process"
	runWASM      = "wasm"
	runContainer = "container"
	runAgent     = "agent"
	runBuiltin   = "builtin"
)

const (
	runePrefix     = "rune@"
	localPrefix    = "local://"
	maxDescription = 500
)

// descriptor is what one file says, with defaults for the rest.
type descriptor struct {
	name, description, runtime string
	// module is a file, an image or the name of a built-in tool.
	module, agent       string
	interpreter         interpreter
	command             []string
	timeout             time.Duration
	attempts, maxDepth  int
	memoryMiB           int
	filesystem, network bool
	inputRef, outputRef string
	input, output       json.RawMessage

	// lines has the line of each key that is there.
	lines map[string]int
}

var descriptorKeys = []string{
	"name", "version", "description", "runtime", "module", "command", "timeout_ms", "memory_mb", "retry_policy", "capabilities",
	"input_schema", "input_schema_ref", "output_schema_ref", "agent_ref", "max_depth", "mcp_server",
}

func (d *descriptor) toolName() string {
	return Prefix + strings.TrimPrefix(strings.TrimPrefix(d.name, runePrefix), Prefix)
}

// faultf blames a key's line, or the first if the key is missing.
func (d *descriptor) faultf(key, fix, format string, args ...any) *Fault {
	return faultAt(d.lines[key], fix, format, args...)
}

// parse reads a descriptor, and looks at no other file. Beside a fault, it returns the name if it got that far.
func parse(text []byte) (*descriptor, *Fault) {
	d := &descriptor{timeout: 5 * time.Second, attempts: 1, maxDepth: 5, memoryMiB: 128, lines: map[string]int{}}
	// What is copied from a web page has no-break spaces, which YAML takes for letters.
	root, fault := decodeYAML(bytes.ReplaceAll(plaintext.Clean(text), []byte("\u00a0"), []byte(" ")))
	if fault != nil {
		return d, fault
	}
	var r reader
	r.each(root, "a descriptor", descriptorKeys, func(key string, line int, value *yaml.Node) {
		d.lines[key] = line
		d.set(&r, key, value)
	})
	if r.fault != nil {
		return d, r.fault
	}
	if d.runtime == "" && strings.HasPrefix(d.name, runePrefix) {
		d.runtime = runBuiltin
	}
	d.runtime = cmp.Or(d.runtime, runProcess)
	return d, cmp.Or(d.checkName(), d.checkRuntime(), d.checkKeysApply(), d.checkAgentCapabilities())
}

func (d *descriptor) set(r *reader, key string, value *yaml.Node) {
	switch key {
	case "name":
		d.name = r.text(key, value)
	case "description":
		d.description = plaintext.Fit(plaintext.OneLine(r.text(key, value)), maxDescription)
	case "runtime":
		d.runtime = strings.ToLower(r.text(key, value))
	case "module":
		d.module = r.text(key, value)
	case "command":
		for _, word := range r.list(key, value) {
			d.command = append(d.command, word.Value)
		}
	case "timeout_ms":
		d.timeout = time.Duration(r.number(key, value, 1, 3_600_000)) * time.Millisecond
	case "memory_mb":
		d.memoryMiB = r.number(key, value, 0, 4096)
	case "retry_policy":
		r.each(value, key, []string{"max_attempts"}, func(key string, _ int, value *yaml.Node) { d.attempts = r.number(key, value, 1, 10) })
	case "capabilities":
		for _, item := range r.list(key, value) {
			d.grant(r, item)
		}
	case "input_schema":
		d.input = r.json(key, value)
	case "input_schema_ref":
		d.inputRef = r.text(key, value)
	case "output_schema_ref":
		d.outputRef = r.text(key, value)
	case "agent_ref":
		d.agent = r.text(key, value)
	case "max_depth":
		d.maxDepth = r.number(key, value, 1, 16)
	}
}

func (d *descriptor) grant(r *reader, item *yaml.Node) {
	switch word := r.text("a capability", item); strings.ToLower(word) {
	case "filesystem":
		d.filesystem = true
	case "network":
		d.network = true
	default:
		r.failf(item.Line, "write [filesystem], [network], [filesystem, network] or []", "there is no capability %s", names.Quote(word))
	}
}

func (d *descriptor) checkName() *Fault {
	switch {
	case d.name == "":
		return d.faultf("name", "add a line such as name: dew_point", "it has no name")
	case d.toolName() == Prefix || names.CheckDevice(d.toolName()) != nil:
		return d.faultf("name", "use up to 57 letters, digits, hyphens and underscores", "a tool cannot be named %s", names.Quote(d.name))
	}
	return nil
}

func (d *descriptor) checkRuntime() *Fault {
	switch d.runtime {
	case runProcess, runWASM:
		if d.module == "" {
			return d.faultf("module", "add a line such as module: tools/dew_point.py", "it has no module")
		}
		if d.runtime == runWASM && (d.memoryMiB == 0 || d.memoryMiB > 1024) {
			return d.faultf("memory_mb", "give 1 to 1024", "a wasm module cannot have memory_mb %d", d.memoryMiB)
		}
		if d.interpreter = interpreterFor(d.module); d.runtime == runProcess && d.interpreter.program == "" {
			return d.faultf("module", "use .py, .js, .mjs, .cjs or .ts, or set runtime to wasm or container", "no interpreter is known for %s", names.Quote(d.module))
		}
	case runContainer:
		if matched, _ := regexp.MatchString(`^\w[\w.:/@-]*$`, d.module); !matched {
			return d.faultf("module", "add a line such as module: localhost/decoder:1", "module must name the container's image")
		}
	case runBuiltin:
		if d.module == "" && !strings.HasPrefix(d.name, runePrefix) {
			return d.faultf("runtime", "add a line such as module: rune@file-read", "it does not say which built-in tool it is")
		}
		d.module = cmp.Or(d.module, d.name)
	case runAgent:
		address, err := url.Parse(d.agent)
		remote := err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
		if !remote && d.localAgent() == "" {
			return d.faultf("agent_ref", "write agent_ref: local://NAME, or an http or https URL", "agent_ref must say where the agent is")
		}
	case "mcp":
		return d.faultf("runtime", "put the server under [[mcp.servers]] in config.toml, and remove this file", "an MCP server's tools take no descriptor")
	default:
		return d.faultf("runtime", names.Suggest(d.runtime, []string{runProcess, runWASM, runContainer, runAgent, runBuiltin}),
			"there is no runtime %s", names.Quote(d.runtime))
	}
	return nil
}

// checkKeysApply refuses what would look as if it had an effect.
func (d *descriptor) checkKeysApply() *Fault {
	switch {
	case d.command != nil && d.runtime != runContainer:
		return d.faultf("command", "take it out, or set runtime: container", "only a container has a command")
	case d.agent != "" && d.runtime != runAgent:
		return d.faultf("agent_ref", "take it out, or set runtime: agent", "only an agent has an agent_ref")
	case d.lines["memory_mb"] != 0 && slices.Contains([]string{runAgent, runBuiltin}, d.runtime):
		return d.faultf("memory_mb", "take it out", "the runtime %s has no memory of its own to limit", d.runtime)
	case d.input != nil && d.inputRef != "":
		return d.faultf("input_schema_ref", "keep one of them", "there is an input_schema too")
	}
	return nil
}

// localAgent is the name after local://, or "".
func (d *descriptor) localAgent() string {
	if len(d.agent) < len(localPrefix) || !strings.EqualFold(d.agent[:len(localPrefix)], localPrefix) {
		return ""
	}
	return strings.Trim(d.agent[len(localPrefix):], "/ ")
}
