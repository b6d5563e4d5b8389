MEMORY {
  flash (rx) : ORIGIN = 0x08000000, LENGTH = 1024K
  sram (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(on_reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) KEEP(*(.kept)) . = ALIGN(4); } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > sram AT > flash
  .bss : { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > sram
  data_source = LOADADDR(.data);
  stack_top = ORIGIN(sram) + LENGTH(sram);
}
