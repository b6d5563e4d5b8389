package allowlist

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// kindOf is text, unless the value is a number whatever any variable holds.
func kindOf(value *syntax.Word) use {
	if value == nil {
		return 0
	}
	if from, to, isRange := strings.Cut(value.Lit(), ".."); isRange && digits(strings.TrimPrefix(from, "{")) && digits(strings.TrimSuffix(to, "}")) {
		return 0
	}
	if sources, numeric := numericSources(value); numeric && (len(sources) == 0 || isOwnNumber(sources[0])) {
		return 0
	}
	return text
}

// numericSources reports whether a word is a number, given that the variables it returns are.
func numericSources(value *syntax.Word) (variables []string, numeric bool) {
	parts := value.Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 {
		return nil, false
	}
	switch part := parts[0].(type) {
	case *syntax.Lit:
		number := strings.TrimPrefix(part.Value, "-")
		return nil, number != "" && digits(number[:1]) && syntax.ValidName("_"+strings.Replace(number, "#", "", 1))
	case *syntax.ArithmExp:
		return nil, true
	case *syntax.ParamExp:
		if part.Param == nil || part.Excl || part.Slice != nil || part.Repl != nil || part.Exp != nil {
			return nil, false
		}
		if part.Length {
			return nil, true
		}
		name := part.Param.Value
		return []string{name}, isOwnNumber(name) || syntax.ValidName(name) && !isEvery(part.Index)
	}
	return nil, false
}

func (j *judge) number(value *syntax.Word) {
	sources, numeric := numericSources(value)
	if !numeric {
		j.refuse(`compare it with [ "$x" -lt 5 ], or calculate with expr or awk`, "bash would evaluate %s, which may not be a number", j.quote(value))
	}
	j.note(counted, sources...)
}

func (j *judge) arithmetic(expressions ...syntax.ArithmExpr) {
	for _, expression := range expressions {
		switch e := expression.(type) {
		case nil:
		case *syntax.BinaryArithm:
			j.arithmetic(e.X, e.Y)
		case *syntax.UnaryArithm:
			j.arithmetic(e.X)
		case *syntax.ParenArithm:
			j.arithmetic(e.X)
		case *syntax.Word:
			if name := e.Lit(); syntax.ValidName(name) {
				j.note(counted, name)
			} else {
				j.number(e)
			}
		default:
			j.refuse(simpler, "%s is not plain arithmetic", j.quote(e))
		}
	}
}
