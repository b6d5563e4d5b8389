package tools

import "sync"

// SetChoices holds a text argument to these values, as an enum tag does for values
// that are known when the tool is compiled. Call it before the tool is registered.
func (t *Tool) SetChoices(argument string, values ...string) {
	derive := t.parameters
	t.parameters = sync.OnceValue(func() *parameters {
		p := derive()
		for _, value := range values {
			p.schema.Properties[argument].Enum = append(p.schema.Properties[argument].Enum, value)
		}
		p.validator, p.text = must(p.schema.Resolve(nil)), must(encode(p.schema))
		return p
	})
}
