package discovery_test

import (
	"fmt"
	"log"

	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

func ExampleNew() {
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(discovery.New(discovery.Options{})...); err != nil {
		log.Fatal(err)
	}
	for _, tool := range registry.List() {
		fmt.Println(tool.Name, tool.Risk)
	}
	// Output: hardware_discover [read]
}
