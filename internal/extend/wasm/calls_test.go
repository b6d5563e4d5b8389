package wasm

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestEndlessRecursionTakesLittleMemory(t *testing.T) {
	const keeps = `(local.set 0 (i64.load (i32.const 0))) (local.set 1 (v128.load (i32.const 0)))
		(call $f) (i64.store (i32.const 0) (local.get 0)) (v128.store (i32.const 0) (local.get 1))`
	for name, fields := range map[string]string{
		"direct":           `(func $f (call $f))`,
		"through a table":  `(table funcref (elem $f)) (func $f (call_indirect (i32.const 0)))`,
		"with locals":      `(func $f (local i64 v128) ` + keeps + `)`,
		"past other calls": `(func $leaf) (func $g (call $leaf)) (func $f (call $g) (call $f))`,
	} {
		runner, module := newRunner(t, ""), assemble(t, runModule(fields, `(call $f) (i32.const 0)`))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := runFor(t, runner, time.Minute, module, "{}", "")
		runtime.ReadMemStats(&after)
		wantError(t, err, tools.Failed, "stack overflow")
		if taken := after.TotalAlloc - before.TotalAlloc; taken > 4*maxStack {
			t.Errorf("%s: it took %s", name, mebibytes(taken))
		}
	}
}

func TestTheStackIsGivenBack(t *testing.T) {
	mustEcho(t, newRunner(t, ""), assemble(t, runModule(
		`(func $down (param i32) (if (i32.eqz (local.get 0)) (then (return))) (call $down (i32.sub (local.get 0) (i32.const 1))))`,
		`(local $n i32) (loop (call $down (i32.const 1500)) (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 200))))`+echo)))
}

// Operands are 16 where they can be, which is the code of a call: one that is misread gets a guard put into it.
func TestEveryFormOfInstructionIsReadWhole(t *testing.T) {
	const zero, vector = "(i32.const 0)", "(v128.const i8x16 16 16 16 16 16 16 16 16 16 16 16 16 16 16 16 16)"
	const three = zero + zero + zero
	forms := []string{
		"nop", "(block (br 0))", "(block (br_table 0 0 0 (i32.const 16)))", "(if (i32.const 16) (then nop) (else nop))",
		zero + "(block (param i32) (result i32 i32) " + zero + ") drop drop", "(call_indirect " + zero + ")",
		"(drop (select (result i32) " + three + "))", "(drop (select " + three + "))", "(global.set 0 (global.get 0))",
		"(table.set 0 " + zero + " (table.get 0 " + zero + "))", "(i64.store32 offset=16 " + zero + " (i64.const -0x7000000000000010))",
		"(drop (i32.load offset=16 " + zero + "))", "(drop (memory.grow (memory.size)))", "(drop (f32.const 0x1.20202p-95))",
		"(drop (i32.trunc_sat_f64_u (f64.const 0x1.010101010101p-766)))", "(drop (i64.extend32_s (i64.const 16)))",
		"(drop (ref.is_null (ref.null func)))", "(drop (ref.func $f))", "(memory.init 0 " + three + ") (data.drop 0)",
		"(memory.fill " + three + ")", "(table.init 0 " + three + ") (elem.drop 0)", "(table.copy " + three + ")",
		"(drop (table.grow 0 (ref.null func) (table.size 0)))", "(table.fill 0 " + zero + " (ref.null func) " + zero + ")",
		"(v128.store offset=16 " + zero + " (v128.load64_zero offset=16 " + zero + "))",
		"(drop (i8x16.shuffle" + strings.Repeat(" 16", 16) + vector + vector + "))", "(drop (i8x16.extract_lane_s 15 " + vector + "))",
		"(drop (f64x2.replace_lane 1 " + vector + " (f64.const 1)))", "(drop (v128.load8_lane offset=16 15 " + zero + vector + "))",
		"(v128.store64_lane offset=16 1 " + zero + vector + ")", "(drop (f64x2.convert_low_i32x4_u (i8x16.swizzle " + vector + vector + ")))",
	}
	mustEcho(t, newRunner(t, ""), assemble(t, runModule(
		`(table 1 funcref) (elem (i32.const 0) $f) (data "a") (global (mut i32) (i32.const 0)) (func $f)
		(func $all `+strings.Join(forms, " (call $f)\n")+`)`, echo+`(memory.copy (i32.const 999) (local.get $out) (local.get $length)) (call $all)
		(memory.copy (local.get $out) (i32.const 999) (local.get $length))`)))
}
