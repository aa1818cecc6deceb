/* A function with a convention of its own: it takes and returns the status flags. */
enum { CARRY = 1, STATUS_FLAGS = 0x8d5 };

__asm__(".text; .p2align 4; .globl api_flip; .type api_flip, @function\n"
        "api_flip: .cfi_startproc; cmc; .nops 8; ret; .cfi_endproc; .size api_flip, . - api_flip");

int main(void)
{
    for (unsigned long i = 0; i < 20000; i++) {
        unsigned long before = i & STATUS_FLAGS, after;
        __asm__ volatile("lea -128(%%rsp), %%rsp; push %1; popf; call api_flip; pushf; pop %0;"
                         "lea 128(%%rsp), %%rsp"
                         : "=r"(after)
                         : "r"(before)
                         : "cc");
        if ((after & STATUS_FLAGS) != (before ^ CARRY))
            return 1;
    }
}
