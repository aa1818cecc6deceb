/* Megabytes of thunks would part the guest's code from its constants. Behind both, they leave all
 * that a short process touches within the 64 KB that the kernel maps at one fault. */
SECTIONS { .thunks : { *(.thunks.init) *(.thunks.calls) . = ALIGN(4096); } } INSERT AFTER .eh_frame;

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
