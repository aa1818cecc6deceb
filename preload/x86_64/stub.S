/* The stub and its thunks; see preload/stub.h, and preload/ring.h for how a slot is written.
 *
 * Every register is preserved, and so are the flags, in which assembly may return a result. Scratch space is the
 * red zone, which no caller uses across a call and which signals leave alone. */
#include "format/shm.h"
#include "format/x86_64/gate.h"
#include "preload/x86_64/stub_layout.h"

/* Below the stack pointer. The argument registers are in order, to be passed as an array. */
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
#define THUNK_CALL_BYTES 4
/* By how much the stub's return moves the stack pointer. */
#define POPPED 16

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

.macro SAVE
    mov %rax, SAVED_RAX(%rsp)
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

/* In: %ecx is the image's epoch, %r8 the slot's site and kind. The return address lies `above`
 * bytes above the stack pointer. Changes the saved registers, but not those two before `helped`. */
.macro RECORD above, helped, slow
    mov cua_thread@gottpoff(%rip), %rdi
    cmp %ecx, %fs:CUA_THREAD_EPOCH(%rdi)
    jne \helped
    mov %fs:CUA_THREAD_RING(%rdi), %rsi
    mov (%rsi), %rcx                    /* the head */
    cmp %fs:CUA_THREAD_LIMIT(%rdi), %rcx
    jae \slow
    mov %ecx, %edi
    add cua_guest(%rip), %rdi           /* the slot */
    lea \above(%rsp), %rax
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

/* Calls C with the address of the return address in %rdi, and the other arguments as they are.
 * The guest is compiled to touch no vector register. */
.macro CALL_C above, function
    lea \above(%rsp), %rdi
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
    .cfi_def_cfa %rsp, RED_ZONE + 8 + \above
    .cfi_restore %rbp
    lea RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset -RED_ZONE
.endm

    .text

/* Called by a gate (format/x86_64/gate.h), with the stack and the registers of the function's
 * entry. The gate has no unwind information, so ours passes it over. */
FUNCTION cua_stub
    .cfi_adjust_cfa_offset 8
    SAVE
    mov (%rsp), %rax
    add $CUA_GATE_END_DISTANCE, %rax
    mov %rax, BODY(%rsp)
    mov 8(%rsp), %rcx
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
    RECORD 8, .Lenter_with_help, .Lenter_slowly
.Lrecorded:
    mov THUNK(%rsp), %rax
.Lgo_on:
    lea THUNK_CALL_BYTES(%rax), %rcx
    test %rax, %rax
    jz .Lwithout_thunk
.Lback_to_gate:
    mov %rax, POPPED + CUA_GATE_NEXT(%rsp)
    mov %rcx, POPPED + CUA_GATE_RETURN(%rsp)
    RESTORE
    ret $8
.Lwithout_thunk:
    mov BODY(%rsp), %rax
    sub $CUA_GATE_PUSH_DISTANCE, %rax
    mov 8(%rsp), %rcx
    jmp .Lback_to_gate
.Lnext:
    mov CUA_SITE_NEXT(%rsi), %rsi
    jmp .Lcompare
.Lenter_with_help:
    mov %r8d, %esi
    lea SAVED_RDI(%rsp), %rdx
    CALL_C 8, cua_ring_try_entry
    test %al, %al
    jnz .Lrecorded
.Lenter_slowly:
    mov BODY(%rsp), %rsi
    lea SAVED_RDI(%rsp), %rdx
    CALL_C 8, cua_probe_entered
    jmp .Lgo_on
END cua_stub

/* From a thunk, as if just before the function's `ret`, with the real return address in place. */
FUNCTION cua_stub_return
    SAVE
    mov cua_wiped(%rip), %ecx
    mov $(CUA_SLOT_RETURN << CUA_SLOT_KIND_SHIFT), %r8d
    RECORD 0, .Lreturn_with_help, .Lreturn_slowly
.Lreturn:
    RESTORE
    ret
.Lreturn_with_help:
    mov SAVED_RAX(%rsp), %rsi
    CALL_C 0, cua_ring_try_return
    test %al, %al
    jnz .Lreturn
.Lreturn_slowly:
    mov SAVED_RAX(%rsp), %rsi
    CALL_C 0, cua_probe_returned
    jmp .Lreturn
END cua_stub_return

/* A patch, a gate and a body, as the tracer would write them. */
FUNCTION cua_probed_nothing
    jmp 1f
2:  ret
    .p2align 6
1:  call cua_stub
    .byte CUA_GATE_BEFORE_WORD
    .long CUA_CALIBRATION_PROBE
    .byte CUA_GATE_AFTER_WORD
    jmp 2b
END cua_probed_nothing

    .section .thunks.calls, "ax", @progbits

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
    call *BODY-POPPED(%rsp)
    push cua_thunk_returns + 8 * .Lindex(%rip)
    .byte 0xe9                          /* a jump, never shortened */
    .long cua_stub_return - . - 4
    int3
    .set .Lindex, .Lindex + 1
    .endr
END cua_thunks

    .section .note.GNU-stack, "", @progbits
