// Floor is the least that a program with edgeclaw's required libraries weighs. Given a
// broker's URL and a name, it is also a bare MQTT echo, from NAME/cmd to NAME/reply.
package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/pelletier/go-toml/v2"
	tarm "github.com/tarm/serial"
	"go.bug.st/serial"
	bolt "go.etcd.io/bbolt"
	"periph.io/x/host/v3"
)

func main() {
	switch len(os.Args) {
	case 2:
		fmt.Println("floor")
	case 3:
		log.Fatal(echo(os.Args[1], os.Args[2]))
	default:
		log.Fatal(useTheLibraries(os.Args[1:]))
	}
}

func echo(broker, name string) error {
	client := paho.NewClient(paho.NewClientOptions().AddBroker(broker).SetClientID(name).SetOrderMatters(false))
	if token := client.Connect(); token.Wait() && token.Error() != nil {
		return token.Error()
	}
	answer := func(client paho.Client, m paho.Message) { client.Publish(name+"/reply", 1, false, m.Payload()) }
	if token := client.Subscribe(name+"/cmd", 1, answer); token.Wait() && token.Error() != nil {
		return token.Error()
	}
	fmt.Println("connected")
	select {}
}

// useTheLibraries is there to be linked, and not run.
func useTheLibraries(args []string) error {
	if len(args) < 5 {
		return errors.New("usage: floor version | floor BROKER NAME")
	}
	var settings map[string]any
	failures := []error{toml.Unmarshal([]byte(args[0]), &settings)}
	if response, err := http.Get(args[1]); err == nil {
		failures = append(failures, response.Body.Close())
	}
	if db, err := bolt.Open(args[2], 0o600, nil); err == nil {
		failures = append(failures, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(nil).Put(nil, nil) }))
	}
	_, usb := serial.Open(args[3], &serial.Mode{})
	_, uart := tarm.OpenPort(&tarm.Config{Name: args[4]})
	_, pins := host.Init()
	return errors.Join(append(failures, usb, uart, pins)...)
}
