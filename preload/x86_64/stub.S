/* The stub and its thunks; see preload/stub.h, and preload/ring.h for how a slot is written.
 *
 * Every register is preserved, and so are the flags, in which assembly may return a result. Scratch space is the
 * red zone, which no caller uses across a call and which signals leave alone. */
#include "format/shm.h"
#include "preload/x86_64/stub_layout.h"

/* Below the return address. The argument registers are in order, to be passed as an array. */
#define SAVED_RAX -8
#define SAVED_R9 -16
#define SAVED_R8 -24
#define SAVED_RCX -32
#define SAVED_RDX -40
#define SAVED_RSI -48
#define SAVED_RDI -56
#define BODY -64
#define THUNK -72
#define SAVED_FLAGS -80
#define RED_ZONE 128

.macro FUNCTION name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* %rax is saved already, and is changed. */
.macro SAVE
    lahf
    seto %al
    mov %eax, SAVED_FLAGS(%rsp)
    mov %r9, SAVED_R9(%rsp)
    mov %r8, SAVED_R8(%rsp)
    mov %rcx, SAVED_RCX(%rsp)
    mov %rdx, SAVED_RDX(%rsp)
    mov %rsi, SAVED_RSI(%rsp)
    mov %rdi, SAVED_RDI(%rsp)
.endm

.macro RESTORE
    mov SAVED_FLAGS(%rsp), %eax
    add $0x7f, %al                      /* overflows if the flag was set */
    sahf
    mov SAVED_RAX(%rsp), %rax
    mov SAVED_R9(%rsp), %r9
    mov SAVED_R8(%rsp), %r8
    mov SAVED_RCX(%rsp), %rcx
    mov SAVED_RDX(%rsp), %rdx
    mov SAVED_RSI(%rsp), %rsi
    mov SAVED_RDI(%rsp), %rdi
.endm

/* In: %ecx is the image's epoch, %r8 the slot's site and kind. Changes the saved registers. */
.macro RECORD slow
    mov cua_thread@gottpoff(%rip), %rdi
    cmp %ecx, %fs:CUA_THREAD_EPOCH(%rdi)
    jne \slow
    mov %fs:CUA_THREAD_RING(%rdi), %rsi
    mov (%rsi), %rcx                    /* the head */
    cmp %fs:CUA_THREAD_LIMIT(%rdi), %rcx
    jae \slow
    mov %ecx, %edi
    add cua_guest(%rip), %rdi           /* the slot */
    mov %rsp, %rax
    shl $CUA_SLOT_STACK_SHIFT, %rax
    or %rax, %r8
    mov (%rdi), %r9
    prefetchw 1024(%rdi)
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov 8(%rdi), %rax
    cmp (%rsi), %rcx
    jne \slow
    cmpxchg %rdx, 8(%rdi)
    jne \slow
    mov %r9, %rax
    not %r9d
    and $1, %r9d
    or %r9, %r8
    cmpxchg %r8, (%rdi)
    jne \slow
    mov %rcx, %rax
    add $CUA_SLOT_SIZE, %rcx
    cmpxchg %rcx, (%rsi)
    jne \slow
.endm

/* Calls C with the address of the return address in %rdi, and %rsi and %rdx as they are. The guest
 * is compiled to touch no vector register. */
.macro CALL_C function
    mov %rsp, %rdi
    lea -RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset RED_ZONE
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    and $-16, %rsp
    push %r10
    push %r11
    call \function
    pop %r11
    pop %r10
    leave
    .cfi_def_cfa %rsp, RED_ZONE + 8
    .cfi_restore %rbp
    lea RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset -RED_ZONE
.endm

    .text

/* From a gate. The stack and the registers are as at the function's entry, except that %rax is in
 * SAVED_RAX and holds the address of the body. The gate word lies just before the body. */
FUNCTION cua_stub
    mov %rax, BODY(%rsp)
    SAVE
    mov BODY(%rsp), %rax
    mov (%rsp), %rcx
    lea (%rax,%rcx,8), %edx
    shr $CUA_SITE_HASH_SHIFT, %edx
    and $(CUA_SITE_BUCKETS - 1), %edx
    lea cua_site_buckets(%rip), %rsi
    mov (%rsi,%rdx,8), %rsi
.Lcompare:
    test %rsi, %rsi
    jz .Lenter_slowly
    cmp %rcx, CUA_SITE_RETURN_ADDRESS(%rsi)
    jne .Lnext
    cmp %rax, CUA_SITE_BODY(%rsi)
    jne .Lnext
    mov cua_wiped(%rip), %edx
    cmp %edx, CUA_SITE_EPOCH(%rsi)
    jne .Lnext
    mov %edx, %ecx
    mov CUA_SITE_THUNK(%rsi), %rax
    mov %rax, THUNK(%rsp)
    mov CUA_SITE_META(%rsi), %r8d
    RECORD .Lenter_slowly
.Lgo_on:
    cmpq $0, THUNK(%rsp)
    je .Lto_body
    RESTORE
    lea 8(%rsp), %rsp                   /* the thunk's call puts its own return address there */
    .cfi_adjust_cfa_offset -8
    jmp *THUNK-8(%rsp)
    .cfi_adjust_cfa_offset 8
.Lto_body:
    RESTORE
    jmp *BODY(%rsp)
.Lnext:
    mov CUA_SITE_NEXT(%rsi), %rsi
    jmp .Lcompare
.Lenter_slowly:
    mov BODY(%rsp), %rsi
    lea SAVED_RDI(%rsp), %rdx
    CALL_C cua_probe_entered
    mov %rax, THUNK(%rsp)
    jmp .Lgo_on
END cua_stub

/* From a thunk, as if just before the function's `ret`, with the real return address in place. */
FUNCTION cua_stub_return
    mov %rax, SAVED_RAX(%rsp)
    SAVE
    mov cua_wiped(%rip), %ecx
    mov $(CUA_SLOT_RETURN << CUA_SLOT_KIND_SHIFT), %r8d
    RECORD .Lreturn_slowly
.Lreturn:
    RESTORE
    ret
.Lreturn_slowly:
    mov SAVED_RAX(%rsp), %rsi
    CALL_C cua_probe_returned
    jmp .Lreturn
END cua_stub_return

/* A patch, a gate and a body, as the tracer would write them. */
FUNCTION cua_probed_nothing
    jmp 1f
2:  ret
    .p2align 6
1:  mov %rax, SAVED_RAX(%rsp)
    lea 3f(%rip), %rax
    jmp cua_stub
    .long CUA_CALIBRATION_PROBE
3:  jmp 2b
END cua_probed_nothing

/* A thunk is entered with the return address popped, and has no frame. Calls and returns stay
 * paired for the processor's predictor. Unwinders find the real return address through the operand
 * of the `push`, so backtrace() and debuggers see through it:
 *   the CFA is %rsp, plus 8 once the push is done (offset 10 on);
 *   with T = %rip & -16, the return address lies at T + 10 + the 32 bits at T + 6. */
FUNCTION cua_thunks
    .cfi_personality 0x1b, cua_thunk_personality
    /* def_cfa_expression: breg7 0, breg16 0, lit15, and, lit10, ge, lit3, shl, plus */
    .cfi_escape 0x0f, 11, 0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22
    /* expression 16: breg16 0, lit15, not, and, dup, plus_uconst 6, deref_size 4, plus,
     * plus_uconst 10 */
    .cfi_escape 0x10, 16, 13, 0x80, 0, 0x3f, 0x20, 0x1a, 0x12, 0x23, 6, 0x94, 4, 0x22, 0x23, 10
    .set .Lindex, 0
    .rept CUA_MAX_THUNKS
    call *BODY-8(%rsp)
    push cua_thunk_returns + 8 * .Lindex(%rip)
    .byte 0xe9                          /* a jump, never shortened */
    .long cua_stub_return - . - 4
    int3
    .set .Lindex, .Lindex + 1
    .endr
END cua_thunks

    .section .note.GNU-stack, "", @progbits
