/* The image's table of call sites and their thunks. It only grows, so readers take no lock. */
#pragma once
#include "preload/stub.h"

/* Finds or adds the site. NULL if the table is full. */
CuaGuestSite *cua_site_for(uintptr_t return_address, uintptr_t body, uint32_t gate_word);
bool cua_is_thunk(uintptr_t address);
