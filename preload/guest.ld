/* Megabytes of thunks would part the guest's code from its constants. Behind both, they leave all
 * that a short process touches within the 64 KB that the kernel maps at one fault. */
SECTIONS { .thunks : { *(.thunks.init) *(.thunks.calls) } } INSERT AFTER .rodata;
