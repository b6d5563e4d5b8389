package compat

import (
	"go/types"
	"strings"
)

// Package gives a Go package's exported names and their types.
func Package(p *types.Package) (facts []string) {
	_, path, _ := strings.Cut(p.Path(), "edgeclaw/edgeclaw/")
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		subject := "go " + path + "." + name
		switch object := object.(type) {
		case *types.Const:
			facts = append(facts, subject+" "+typeText(object.Type())+" = "+object.Val().ExactString())
		case *types.TypeName:
			facts = append(facts, typeFacts(subject, object.Type())...)
		default:
			facts = append(facts, subject+" "+typeText(object.Type()))
		}
	}
	return facts
}

func typeFacts(subject string, named types.Type) []string {
	facts := []string{subject}
	switch shape := named.Underlying().(type) {
	case *types.Struct:
		for field := range shape.Fields() {
			if field.Exported() {
				facts = append(facts, subject+"."+field.Name()+" "+typeText(field.Type()))
			}
		}
	case *types.Interface:
		for method := range shape.Methods() { // a further one breaks whoever implements it
			facts = append(facts, demand(subject, "method", method.Name()))
		}
	default:
		facts = append(facts, subject+" is "+typeText(shape))
	}
	ofValue := types.NewMethodSet(named)
	for _, set := range []*types.MethodSet{ofValue, types.NewMethodSet(types.NewPointer(named))} {
		for selected := range set.Methods() {
			method, receiver := selected.Obj(), ""
			if set != ofValue {
				receiver = "*"
			}
			if method.Exported() && (set == ofValue || ofValue.Lookup(nil, method.Name()) == nil) {
				facts = append(facts, subject+receiver+"."+method.Name()+" "+typeText(method.Type()))
			}
		}
	}
	return facts
}

// typeText leaves out the names of parameters, on which no caller relies.
func typeText(of types.Type) string {
	signature, is := of.(*types.Signature)
	if !is {
		return types.TypeString(of, (*types.Package).Name)
	}
	list := func(variables *types.Tuple, variadic bool) string {
		var each []string
		for variable := range variables.Variables() {
			each = append(each, typeText(variable.Type()))
		}
		if last := len(each) - 1; variadic {
			each[last] = "..." + strings.TrimPrefix(each[last], "[]")
		}
		return "(" + strings.Join(each, ", ") + ")"
	}
	return "func" + list(signature.Params(), signature.Variadic()) + " " + list(signature.Results(), false)
}
