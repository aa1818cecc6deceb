/* How the commands' heap grows. */
#pragma once

/* Asks for huge pages beyond the first megabytes, which a small job never leaves. A large model
 * would otherwise spend a sixth of its time on page faults. */
void cua_heap_prepare(void);
