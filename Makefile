# Builds cua. Every other job (tests, linters, benchmarks, packaging) has a file in mk/.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)) x86_64)

PKGS := glib-2.0 libelf libdw libunwind-generic jansson libzstd libxxhash
PKG_CFLAGS = $(eval PKG_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PKGS))))$(PKG_CFLAGS)
LIBS = -lglib-2.0 -lelf -ldw -lunwind-$(ARCH) -ljansson -lzstd -lxxhash -lZydis \
       -liberty -lcivetweb -lm

BASE_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -DCUA_VERSION='"$(VERSION)"' -I. -MMD -MP
HOST_CFLAGS = $(BASE_CFLAGS) -pthread $(PKG_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(HOST_SANITIZE)
HOST_LDFLAGS = -pthread -Wl,--as-needed $(CFLAGS) $(LDFLAGS) $(HOST_SANITIZE)

# The guest may touch no vector register and call nothing in libc, so these flags come last.
GUEST_CFLAGS = $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(GUEST_SANITIZE) -fPIC -fvisibility=hidden \
               -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE -mgeneral-regs-only \
               -ftls-model=initial-exec -fasynchronous-unwind-tables
GUEST_LDFLAGS = -shared -nostartfiles $(LDFLAGS) -Wl,-z,initfirst,-z,now,-z,nodelete,-z,defs,-Bsymbolic
# Every traced process maps it, and each part fewer saves a page fault. RELRO would guard a dozen
# words beside tables of functions that have to stay writable.
GUEST_LDFLAGS += -Wl,-z,noseparate-code,-z,norelro -Wl,-T,preload/guest.ld

# Targets that install packages do their work in a second make, which then sees those packages.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
WITH_CUA = PATH="$(abspath $(BUILD))/bin:$$PATH"
WITH_DEBIAN_FLAGS = eval "$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=sh)" &&

sources = $(sort $(shell find $(1) \( -name '*.c' -o -name '*.S' \) -not -path '*/node_modules/*'))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

MAINS := cli/cua.c cli/cua_lt.c tracer/witness/main.c
HOST_SOURCES := $(filter-out $(MAINS),$(call sources,format filters tracer analyzer cli))
HOST_OBJECTS := $(call objects,$(HOST_SOURCES))
GUEST_SOURCES := $(call sources,preload)
GUEST_OBJECTS := $(call objects,$(GUEST_SOURCES))
ARCHIVE := $(BUILD)/obj/host.a
GUESTS := lib/cua/libcua.so lib/cua/waits/libcua.so
PRODUCTS := $(addprefix $(BUILD)/,bin/cua bin/cua-lt $(GUESTS) lib/cua/signal-witness)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(PRODUCTS)

$(BUILD)/bin/cua: $(BUILD)/obj/cli/cua.o $(ARCHIVE)
$(BUILD)/bin/cua-lt: $(BUILD)/obj/cli/cua_lt.o $(ARCHIVE)
$(BUILD)/lib/cua/signal-witness: $(BUILD)/obj/tracer/witness/main.o
$(BUILD)/bin/cua $(BUILD)/bin/cua-lt $(BUILD)/lib/cua/signal-witness:
	@mkdir -p $(@D)
	$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS)

# The probes' tables would cost each process of a plain `cua run` two pages of page table.
PROBE_OBJECTS := $(call objects,$(addprefix preload/,probe sites $(ARCH)/personality $(ARCH)/stub))
$(BUILD)/lib/cua/libcua.so: $(filter-out %/no_probes.o,$(GUEST_OBJECTS))
$(BUILD)/lib/cua/waits/libcua.so: $(filter-out $(PROBE_OBJECTS),$(GUEST_OBJECTS))
$(GUESTS:%=$(BUILD)/%): preload/guest.ld
	@mkdir -p $(@D)
	$(CC) $(GUEST_LDFLAGS) -o $@ $(filter %.o,$^)

$(ARCHIVE): $(HOST_OBJECTS)
	@rm -f $@
	@$(AR) rcsTP $@ $^

object_flags = $(if $(filter preload/%,$<),$(GUEST_CFLAGS),$(HOST_CFLAGS))
define compile
@mkdir -p $(@D)
@echo "  CC  $<"
@$(CC) $(object_flags) -c -o $@ $<
endef
$(BUILD)/obj/%.o: %.c
	$(compile)
$(BUILD)/obj/%.o: %.S
	$(compile)

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(patsubst %.o,%.d,$(HOST_OBJECTS) $(GUEST_OBJECTS) $(call objects,$(MAINS)))
