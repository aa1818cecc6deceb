/* All that a short process touches lies within the 64 KB that the kernel maps at one fault, so the
 * megabytes of thunks for calls come last. The data then starts on a page of its own. */
SECTIONS { .thunks.init : { *(.thunks.init) } } INSERT AFTER .rodata;
SECTIONS { .thunks.calls : { *(.thunks.calls) } . = ALIGN(4096); } INSERT AFTER .eh_frame;

/* The small variables then share the page that the loader has written to anyway. Those that a fork
 * wipes begin the next mapping, so marking them splits it only once. */
SECTIONS {
    .wiped ALIGN(4096) : {
        HIDDEN(cua_wiped_start = .);
        *(SORT_BY_ALIGNMENT(.bss.wiped)) *(.bss.wiped_sparse)
        . = ALIGN(4096);
        HIDDEN(cua_wiped_end = .);
    }
    .sparse : { *(.bss.sparse) }
} INSERT AFTER .bss;
