// Package tools is the gate that every edgeclaw action passes, whoever asks.
//
// A [Tool] is declared once with [New], as a name, its risk classes and a typed
// function. A [Registry] resolves aliases, validates arguments, applies the
// [Policy], records what changes something, runs the function within its time
// limit and clips the result.
//
// # Arguments
//
// A tool's arguments are a struct, from which its JSON schema is derived. A
// field is required unless its json tag has omitempty. These tags describe it:
//
//	jsonschema:"text"   what the argument means
//	default:"128"       the value when it is left out
//	enum:"flash,sram"   the only values it takes, or that a list's items take
//	min:"1" max:"4096"  bounds on a number, or on a string's or list's length
//	alias:"file_path"   other accepted names, never advertised
//	grant:"true"        setting it widens a guard, so policy must allow "tool:argument"
//
// A []byte field travels as base64, and an [Address] as a number or a 0x string.
package tools
