// Dequantizes weights to floats. The most common types have vectorised code in blocks.h, and ggml does the rest.
#include "unpack.h"
#include "blocks.h"
#include "ggml.h"
#ifdef WHETSTONE_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

static const type_traits *(*traits_of)(int type);

// Must be called once after loading. The kernels do not link to ggml, so this passes in the one function they need.
// Returns false if the operating system does not let this build run.
EXPORT bool whetstone_start(const type_traits *(*ggml_get_type_traits)(int)) {
  traits_of = ggml_get_type_traits;
#ifdef WHETSTONE_AMX
  // Linux gives a process the AMX registers only on request.
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
  return true;
#endif
}

static void unpack_by_ggml(int type, const char *row, int first, int count, float *out) {
  const type_traits *traits = traits_of(type);
  const int size = traits->block_values;
  while (count > 0) {
    const char *block = row + first / size * traits->block_bytes;
    const int skipped = first % size;
    int taken = count / size * size;
    if (skipped == 0 && taken > 0) {
      traits->to_float(block, out, taken);
    } else {
      float whole[K_GROUPS * GROUP];
      traits->to_float(block, whole, size);
      taken = min_int(count, size - skipped);
      memcpy(out, whole + skipped, taken * sizeof(float));
    }
    first += taken, count -= taken, out += taken;
  }
}

// Rows are unpacked in order, but each in too short a piece for the CPU to fetch ahead by itself. So the rows
// of the next call are fetched, or those ROWS_AHEAD further on if that is more.
enum { ROWS_AHEAD = 16 };

#define UNPACK_GROUP(from, blocks, index, to)                                                                          \
  vec values[GROUP / LANES];                                                                                           \
  UNROLL for (int i = 0; i < GROUP / LANES; i++) values[i] = from((const void *)(blocks), index, i * LANES);           \
  UNROLL for (int i = 0; i < GROUP / LANES; i++) store((to) + i * LANES, values[i])

#define VECTORISED(type, from, group_bytes)                                                                            \
  case type:                                                                                                           \
    for (done = count / GROUP * GROUP; line < rows; line++) {                                                          \
      for (int at = 0; at < done; at += GROUP) {                                                                       \
        const int index = (unsigned)(first + at) / GROUP;                                                              \
        prefetch_to_l2(row + line * stride + ahead + index * (group_bytes));                                           \
        UNPACK_GROUP(from, row + line * stride, index, out + line * count + at);                                       \
      }                                                                                                                \
    }                                                                                                                  \
    break

// Finding a group within a K-quant's block costs as much as dequantizing it. So each of its eight places has its own
// code, which goes down all the rows.
#define AT_PLACE(place, from, block_bytes)                                                                             \
  case place:                                                                                                          \
    for (line = 0; line < rows; line++, block += stride) {                                                             \
      prefetch_to_l2(block + ahead + (place) * (block_bytes) / K_GROUPS);                                              \
      UNPACK_GROUP(from, block, place, out + line * count + at);                                                       \
    }                                                                                                                  \
    break

#define VECTORISED_K(type, from, block_bytes)                                                                          \
  case type:                                                                                                           \
    done = count;                                                                                                      \
    for (int at = 0; at < count; at += GROUP) {                                                                        \
      const unsigned index = (unsigned)(first + at) / GROUP;                                                           \
      const char *block = row + index / K_GROUPS * (block_bytes);                                                      \
      switch (index % K_GROUPS) {                                                                                      \
        AT_PLACE(0, from, block_bytes); AT_PLACE(1, from, block_bytes); AT_PLACE(2, from, block_bytes);                \
        AT_PLACE(3, from, block_bytes); AT_PLACE(4, from, block_bytes); AT_PLACE(5, from, block_bytes);                \
        AT_PLACE(6, from, block_bytes); AT_PLACE(7, from, block_bytes);                                                \
      }                                                                                                                \
    }                                                                                                                  \
    break

void unpack(int type, const char *row, ptrdiff_t stride, int rows, int first, int count, float *out) {
  const ptrdiff_t ahead = (rows > ROWS_AHEAD ? rows : ROWS_AHEAD) * stride;
  int done = 0, line = 0;
  switch (type) {
    VECTORISED(Q4_0, from_q4_0, sizeof(block_q4_0));
    VECTORISED(Q4_1, from_q4_1, sizeof(block_q4_1));
    VECTORISED(Q5_0, from_q5_0, sizeof(block_q5_0));
    VECTORISED(Q5_1, from_q5_1, sizeof(block_q5_1));
    VECTORISED(Q8_0, from_q8_0, sizeof(block_q8_0));
    VECTORISED_K(Q2_K, from_q2_k, sizeof(block_q2_k));
    VECTORISED_K(Q3_K, from_q3_k, sizeof(block_q3_k));
    VECTORISED_K(Q4_K, from_q4_k, sizeof(block_q4_k));
    VECTORISED_K(Q5_K, from_q5_k, sizeof(block_q5_k));
    VECTORISED_K(Q6_K, from_q6_k, sizeof(block_q6_k));
    VECTORISED(IQ4_NL, from_iq4_nl, sizeof(block_q4_0));
    VECTORISED_K(IQ4_XS, from_iq4_xs, sizeof(block_iq4_xs));
    VECTORISED(MXFP4, from_mxfp4, sizeof(block_mxfp4));
    VECTORISED(F16, from_f16, GROUP * sizeof(half));
    VECTORISED(BF16, from_bf16, GROUP * sizeof(half));
  }
  for (line = 0; line < rows && done < count; line++) {
    unpack_by_ggml(type, row + line * stride, first + done, count - done, out + line * count + done);
  }
}
