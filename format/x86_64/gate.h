/* The end of a gate, which the tracer writes and the stub returns into. Assembly includes this
 * header. The stub has popped the function's return address, and leaves two words in the red zone.
 *
 *         call stub
 *         jmp *NEXT(%rsp)          the switch; in a straight gate, `push` for `jmp`
 *         call 1f
 *         the gate word
 *     1:  lea 16(%rsp), %rsp
 *     2:  push RETURN(%rsp)
 *         the body
 *
 * NEXT is the call site's thunk, which calls the body, and RETURN is where that call returns to.
 * Without a thunk, they are label 2 and the real return address.
 *
 * Going through the thunk is free while the processor remembers both targets, and otherwise costs
 * two mispredictions. A *straight* gate always costs one, the body's return; its idle call gives
 * that return a prediction to use up, so that those of the callers stay right. The two forms differ
 * in one byte and do the same, so a gate can be switched while threads run in it. */
#pragma once

#define CUA_GATE_NEXT (-104)
#define CUA_GATE_RETURN (-112)

#define CUA_GATE_JUMPS 0x64
#define CUA_GATE_STRAIGHT 0x74
#define CUA_GATE_BEFORE_WORD 0xff, CUA_GATE_JUMPS, 0x24, CUA_GATE_NEXT & 0xff, 0xe8, 4, 0, 0, 0
#define CUA_GATE_AFTER_WORD 0x48, 0x8d, 0x64, 0x24, 16, 0xff, 0x74, 0x24, CUA_GATE_RETURN & 0xff

/* How far before the body each part lies. */
#define CUA_GATE_END_DISTANCE 22
#define CUA_GATE_SWITCH_DISTANCE 21
#define CUA_GATE_WORD_DISTANCE 13
#define CUA_GATE_PUSH_DISTANCE 4
