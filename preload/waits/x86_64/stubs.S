/* The exported stubs of the wrapped functions, and the other entries that C cannot express. */
#include <cet.h>

#include "format/shm_wrappers.h"
#include "preload/waits/x86_64/frame.h"

    .text

/* A pure tail jump if the table has the function. Each stub has its own, since a shared one would be
 * mispredicted whenever a program switches between two functions. */
    .macro jump_by table
    mov \table + 8 * next_id(%rip), %r10
    test %r10, %r10
    jz 2f
    jmp *%r10
    .endm

/* A stub is entered as its function is, and may change only %r10, %r11 and the flags. */
    .set next_id, 0
    .macro stub name, kind, argument
    .globl \name
    .type \name, @function
\name:
    _CET_ENDBR
    .ifc \kind, LOCK
    testl $\argument, (%rdi)
    jnz 1f
    jump_by cua_real_functions
    .endif
1:  jump_by cua_direct_functions
2:  mov $next_id, %r11d
    jmp build_frame
    .size \name, . - \name
    .set next_id, next_id + 1
    .endm

    .cfi_startproc
#define STUB(name, kind, argument) stub name, kind, argument;
    CUA_WRAPPERS(STUB)

/* long cua_wrap_syscall(six arguments, number, real, id) */
    .globl cua_wrap_syscall
    .hidden cua_wrap_syscall
cua_wrap_syscall:
    mov 24(%rsp), %r11d

/* With the call's id in %r11: builds a CuaWrappedCall and passes it to cua_wrap(), which gives either a
 * result in %rax or, in %rdx, a function to jump to with the frame's arguments. Vector registers are
 * never touched. */
build_frame:
    sub $CUA_FRAME_RETURN, %rsp
    .cfi_adjust_cfa_offset CUA_FRAME_RETURN
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, CUA_FRAME_VECTOR_COUNT(%rsp)
    mov %r11, CUA_FRAME_ID(%rsp)
    mov %rbx, CUA_FRAME_SAVED(%rsp)
    mov %rbp, CUA_FRAME_SAVED + 8(%rsp)
    mov %r12, CUA_FRAME_SAVED + 16(%rsp)
    mov %r13, CUA_FRAME_SAVED + 24(%rsp)
    mov %r14, CUA_FRAME_SAVED + 32(%rsp)
    mov %r15, CUA_FRAME_SAVED + 40(%rsp)
    mov %rsp, %rdi
    call cua_wrap
    test %rdx, %rdx
    jnz 1f
    .cfi_remember_state
    add $CUA_FRAME_RETURN, %rsp
    .cfi_adjust_cfa_offset -CUA_FRAME_RETURN
    ret
    .cfi_restore_state
1:  mov %rdx, %r11
    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
    mov CUA_FRAME_VECTOR_COUNT(%rsp), %rax
    add $CUA_FRAME_RETURN, %rsp
    .cfi_adjust_cfa_offset -CUA_FRAME_RETURN
    jmp *%r11
    .cfi_endproc

/* Stands in for vfork, and is entered like it. The child overwrites the stack, so the return
 * address waits in TLS, where cua_spawn_vfork() has put it, and the real function is in the table.
 * Like vfork itself, the child leaves by a jump, which keeps a shadow stack right for the parent. */
    .globl cua_vfork
    .hidden cua_vfork
    .type cua_vfork, @function
cua_vfork:
    .cfi_startproc
    _CET_ENDBR
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    call *cua_real_vfork(%rip)
    mov cua_vfork_caller@gottpoff(%rip), %rcx
    mov %fs:(%rcx), %rcx
    test %eax, %eax
    jz 1f
    mov %rcx, 8(%rsp)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    mov %eax, %edi
    jmp cua_spawn_vfork_returned
1:  .cfi_register rip, rcx
    .cfi_def_cfa_offset 16
    add $16, %rsp
    .cfi_def_cfa_offset 0
    jmp *%rcx
    .cfi_endproc
    .size cua_vfork, . - cua_vfork

/* Thunk n is called as a constructor, and calls cua_loader_construct(argc, argv, envp, n). */
    .section .thunks.init, "ax", @progbits
    .balign 16
    .globl cua_init_thunks
    .hidden cua_init_thunks
    .type cua_init_thunks, @function
cua_init_thunks:
    .cfi_startproc
    .set thunk, 0
    .rept CUA_INIT_THUNK_COUNT
    _CET_ENDBR
    mov $thunk, %ecx
    jmp cua_loader_construct
    .balign 16
    .set thunk, thunk + 1
    .endr
    .cfi_endproc
    .size cua_init_thunks, . - cua_init_thunks

    .section .note.GNU-stack, "", @progbits
