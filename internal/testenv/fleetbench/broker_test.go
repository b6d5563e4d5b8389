package fleetbench

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/internal/testenv/nats"
)

// broker runs the files in packaging/brokers.
type broker struct {
	url, caFile string
	pids        []int
	cluster     *nats.Cluster // nil for Mosquitto
}

type startBroker func(t testing.TB, devices []string) broker

func startNATS(t testing.TB, devices []string) broker {
	cluster := nats.Start(t, devices...)
	b := broker{url: cluster.URL(), caFile: cluster.CAFile, cluster: cluster}
	for _, node := range cluster.Nodes {
		b.pids = append(b.pids, node.PID)
	}
	return b
}

func startMosquitto(t testing.TB, devices []string) broker {
	site := mosquitto.StartSite(t, devices...)
	return broker{url: site.URL(), caFile: site.CAFile, pids: []int{site.PID()}}
}

func (b broker) login(user string) string {
	return fmt.Sprintf("broker = %q\nca_file = %q\nusername = %q\npassword = %q\n", b.url, b.caFile, user, testenv.Password(user))
}

// memory is the anonymous memory of all nodes together, in KiB. Mapped files are left
// out, since the kernel drops and reads their pages as it likes.
func (b broker) memory(t testing.TB) (total int) {
	for _, pid := range b.pids {
		status := testenv.Read(t, fmt.Sprintf("/proc/%d/status", pid))
		total += number(t, string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
	}
	return total
}

// busy is the processor time of all nodes together.
func (b broker) busy(t testing.TB) (total time.Duration) {
	const userTicks, systemTicks, tick = 13, 14, 10 * time.Millisecond
	for _, pid := range b.pids {
		fields := strings.Fields(string(testenv.Read(t, fmt.Sprintf("/proc/%d/stat", pid))))
		total += time.Duration(number(t, fields[userTicks])+number(t, fields[systemTicks])) * tick
	}
	return total
}

func number(t testing.TB, text string) int {
	n, err := strconv.Atoi(text)
	testenv.Must(t, err)
	return n
}

// fullestNode is the one whose death cuts off the most devices, and a URL of another.
func (b broker) fullestNode(links []link) (fullest nats.Node, devices int, survivor string) {
	on := map[string]int{}
	for _, l := range links {
		on[l.Address]++
	}
	for i, node := range b.cluster.Nodes {
		if on[node.Address] > devices {
			fullest, devices, survivor = node, on[node.Address], "tls://"+b.cluster.Nodes[(i+1)%3].Address
		}
	}
	return fullest, devices, survivor
}
