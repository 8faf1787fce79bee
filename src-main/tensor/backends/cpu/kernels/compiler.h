// Macros for the attributes and pragmas that GCC, Clang and MSVC spell differently.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#define INLINE static __forceinline
#define NOT_INLINE __declspec(noinline)
#define THREAD_LOCAL __declspec(thread)
#define UNROLL
#define UNROLL_TWICE
#define prefetch(address) ((void)0)
#define prefetch_to_read(address) ((void)0)
#define prefetch_to_l2(address) ((void)0)
#define memory_barrier() ((void)0)
#else
#define INLINE static inline __attribute__((always_inline))
#define NOT_INLINE __attribute__((noinline))
#define THREAD_LOCAL _Thread_local
#define UNROLL _Pragma("GCC unroll 32")
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define prefetch(address) __builtin_prefetch(address, 1)
#define prefetch_to_read(address) __builtin_prefetch(address, 0)
#define prefetch_to_l2(address) __builtin_prefetch(address, 0, 2)
// GCC does not know that AMX's loads and stores touch memory, and would move other code across them.
#define memory_barrier() __asm__ volatile("" ::: "memory")
#endif

// Aligns to a cache line.
#define ALIGNED _Alignas(64)

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
