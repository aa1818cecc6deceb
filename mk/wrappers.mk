# Some of the guest's wrappers stand for only one version of a libc function.

GUEST_LDFLAGS += -Wl,--version-script=preload/waits/versions.map
