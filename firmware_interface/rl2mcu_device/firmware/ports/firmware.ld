/* The build puts the board's addresses and sizes before this. Neither memory has an end here, so that the
 * build can say by how much a firmware is too big. */
ENTRY(reset)

PHDRS {
    code PT_LOAD;
    data PT_LOAD;
    zeros PT_LOAD;
}

SECTIONS {
    .text BOARD_FLASH_START : {
        /* A boot ROM may want a page of code before the vectors, or a header after them. */
        KEEP(*(.boot))
        . = ALIGN(256);
        KEEP(*(.start))
        KEEP(*(.start.*))
        . = ALIGN(CODE_ALIGNMENT);
        *(.text .text.*)
        *(.rodata .rodata.* .srodata .srodata.*)
        . = ALIGN(8);
    } :code
    data_load = .;

    /* The stack comes first, so that overflowing it is a fault and not a changed variable. */
    stack_start = BOARD_RAM_START;
    stack_end = BOARD_RAM_START + BOARD_STACK_BYTES;
    . = stack_end;
    .data : AT(data_load) {
        data_start = .;
        *(.ram_code .data .data.* .sdata .sdata.*)
        . = ALIGN(8);
        data_end = .;
    } :data
    .bss (NOLOAD) : {
        *(.bss .bss.* .sbss .sbss.* COMMON)
        . = ALIGN(8);
        bss_end = .;
        *(.policy_ram)
    } :zeros

    ram_end = BOARD_RAM_START + BOARD_RAM_BYTES;
    free_flash_start = ALIGN(data_load + SIZEOF(.data), PAGE_BYTES);
    flash_end = SLOTS_END;

    /* Debug sections hold the paths of the computer that built it. */
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame* .debug* .note*) }
}
