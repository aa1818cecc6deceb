/* What the stub's assembly and the C code both rely on. preload/sites.c asserts the offsets. */
#pragma once

#define CUA_THUNK_BYTES 16

/* A site's bucket is (body + 8 * return address) >> shift, so calls that lie close together share
 * cache lines and pages. */
#define CUA_SITE_BUCKETS (1 << 15)
#define CUA_SITE_HASH_SHIFT 5

#define CUA_SITE_RETURN_ADDRESS 0
#define CUA_SITE_BODY 8
#define CUA_SITE_NEXT 16
#define CUA_SITE_THUNK 24
#define CUA_SITE_META 32
#define CUA_SITE_EPOCH 36

#define CUA_THREAD_RING 0
#define CUA_THREAD_LIMIT 8
#define CUA_THREAD_EPOCH 16
