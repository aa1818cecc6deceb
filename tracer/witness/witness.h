/* Tells a signal that was sent to our whole process group from one that was sent to cua alone.
 *
 * The command has had the first kind already, and would take a second SIGINT or SIGTERM as the
 * order to quit at once. Nothing in a signal says which kind it is, so an idle process stands by in
 * the group. It is a program of its own, so that `pkill cua` and `pidof cua` pass it over. The
 * kernel signals a group's youngest member first, so the witness has its copy before we have ours.
 */
#pragma once
#include <glib.h>
#include <signal.h>

/* Only the first call does anything. Without a witness, every signal counts as cua's alone. */
void cua_witness_start(void);
void cua_witness_stop(void);
/* Call it once for each signal received. Safe in a handler that no other can interrupt. */
gboolean cua_witness_got(const siginfo_t *info);
