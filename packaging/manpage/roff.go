package main

import (
	"fmt"
	"strings"
	"unicode"
)

// roff is a page in the man macros.
type roff struct{ strings.Builder }

func (r *roff) beginning(root help, version, date string) {
	summary, _, _ := strings.Cut(root.description, "\n")
	fmt.Fprintf(r, ".TH EDGECLAW 1 %s \"edgeclaw %s\" \"User Commands\"\n.nh\n.ad l\n", date, escape(version))
	fmt.Fprintf(r, ".SH NAME\nedgeclaw \\- %s\n", escape(strings.TrimSuffix(summary, ".")))
	r.WriteString(".SH SYNOPSIS\n.B edgeclaw\n[command] [flags]\n.SH DESCRIPTION\n")
	r.paragraphs(root.description)
	r.WriteString(".SH OPTIONS\n")
	r.options(append(root.options, option{"-h, --help", "show a command's help"}))
	r.WriteString(".SH COMMANDS\n")
}

func (r *roff) command(name string, h help) {
	fmt.Fprintf(r, ".SS \"%s\"\n", escape(name))
	for _, usage := range h.usages {
		if usage != name && usage != name+" [command]" { // the headings say that much
			fmt.Fprintf(r, "\\fB%s\\fR\n.PP\n", escape(usage))
		}
	}
	r.paragraphs(h.description)
	if h.aliases != "" {
		fmt.Fprintf(r, ".PP\nAlso called %s.\n", escape(h.aliases))
	}
	r.options(h.options)
	if len(h.examples) > 0 {
		r.WriteString(".PP\nExamples:\n.RS 2\n")
		r.lines(h.examples)
		r.WriteString(".RE\n")
	}
}

func (r *roff) options(options []option) {
	for _, o := range options {
		fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n%s\n", escape(o.spelling), escape(o.meaning))
	}
}

func (r *roff) paragraphs(text string) {
	for i, paragraph := range strings.Split(text, "\n\n") {
		if i > 0 {
			r.WriteString(".PP\n")
		}
		r.lines(strings.Split(paragraph, "\n"))
	}
}

// lines keeps the help's line breaks, and lets a long line wrap.
func (r *roff) lines(lines []string) {
	for i, line := range lines {
		if i > 0 {
			r.WriteString(".br\n")
		}
		r.WriteString(escape(line) + "\n")
	}
}

// escape makes text one line with no request in it, whose marks can be pasted into a shell.
func escape(text string) string {
	var out strings.Builder
	for i, char := range text {
		switch mark := strings.IndexRune("\\-'\"`^~", char); {
		case mark >= 0:
			out.WriteString([]string{`\e`, `\-`, `\(aq`, `\(dq`, `\(ga`, `\(ha`, `\(ti`}[mark])
		case char == '.' && i == 0:
			out.WriteString(`\&.`)
		case unicode.IsControl(char):
			out.WriteByte(' ')
		case char > unicode.MaxASCII:
			fmt.Fprintf(&out, `\[u%04X]`, char)
		default:
			out.WriteRune(char)
		}
	}
	return out.String()
}
