package peripherals_test

import (
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

func readRegister(host *flashtest.Host, name string) tools.Reply {
	return host.Call("hardware_memory_read", flashtest.Args{"register": name})
}

func TestRegistersAreReadByTheirVendorsNames(t *testing.T) {
	host := probedNucleo(t, "nucleo-f401re", "nucleo-f401re", peripherals.Settings{SVD: testenv.OutsideFile(t, "svd/STM32F401.svd.gz")})
	flashtest.WantResult(t, host.Call("gpio_write", flashtest.Args{"pin": "LED", "value": 1}))
	flashtest.WantResult(t, readRegister(host, "gpioa.moder"), `"0x40020000"`, `"value":"0x00000400"`, `{"name":"MODER5","bits":"11:10","value":1,"meaning":"output"`)
	flashtest.WantResult(t, readRegister(host, "RCC.AHB1ENR.GPIOAEN"), `"fields":[{"name":"GPIOAEN","bits":"0","value":1,`)
	flashtest.WantError(t, readRegister(host, "GPIOA.MODR"), tools.InvalidArgs, `did you mean "MODER"?`)
	flashtest.WantError(t, readRegister(host, "GPIOA.BSRR"), tools.InvalidArgs, "write-only")

	forced := flashtest.Args{"register": "USART2.DR", "force": true}
	flashtest.WantError(t, readRegister(host, "USART2.DR"), tools.Denied, "may take data", "force")
	flashtest.WantError(t, host.CallAs(t.Context(), tools.MQTT, "hardware_memory_read", forced), tools.Denied, "force")
	flashtest.WantResult(t, host.Call("hardware_memory_read", forced), `"0x40004404"`)
}

func TestCoreRegistersWorkWhateverIsWrongWithTheSVD(t *testing.T) {
	folder := t.TempDir()
	for _, test := range []struct {
		path string
		code tools.Code
		want string
	}{
		{"", tools.InvalidArgs, "SCB, SysTick, NVIC. For more registers, set svd"},
		{filepath.Join(folder, "absent.svd"), tools.NotFound, "correct svd"},
		{folder, tools.NotFound, "not a file"},
		{testenv.Write(t, folder, "page.svd", "<html>"), tools.Failed, "page.svd cannot be used"},
	} {
		host := probedNucleo(t, "nucleo-f401re", "nucleo-f401re", peripherals.Settings{SVD: test.path})
		flashtest.WantError(t, readRegister(host, "GPIOA.MODER"), test.code, test.want)
		flashtest.WantResult(t, readRegister(host, "SCB.CPUID"), "Cortex-M4")
	}
}
