/* flash_start and stack_top come from the command line. */
ENTRY(reset)
SECTIONS {
  .text flash_start : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); }
  data_load = .;
  .data 0x20000000 : AT(data_load) { data_start = .; *(.data*) data_end = .; }
  .bss : { *(.bss*) }
  .otp 0x1fff7800 : AT(0x1fff7800) { KEEP(*(.otp)) }
  .options 0x1fffc000 : AT(0x1fffc000) { KEEP(*(.options)) }
}
